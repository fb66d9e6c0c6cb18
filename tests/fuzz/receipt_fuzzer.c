// Reading a receipt, undoing it, and replacing one of its entries.
#include "patch/edit/receipt.h"
#include "patching.h"

/** Puts the right hash in the receipt, which a fuzzer could not guess, so that it gets past it. */
static Str with_right_hash(Arena *arena, Str text) {
    AUTO_DOCUMENT *document = document_open(text, IGNORE_ERROR);
    Receipt receipt = document ? receipt_read(arena, document) : (Receipt){0};
    char *mended = str_copy(arena, text);
    size_t at =
        receipt.state == RECEIPT_STALE ? str_find(text, receipt.offset, str("sha256 ")) : NOT_FOUND;
    if (at != NOT_FOUND && receipt.undone_hash.hex[0] && text.len - at > sizeof "sha256" + 64) {
        memcpy(mended + at + sizeof "sha256", receipt.undone_hash.hex, 64);
    }
    return (Str){mended, text.len};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Arena lasting;
    static Plan plan;
    plan = plan.count ? plan : plan_of(&lasting, "rank-guard", "ranks=7");
    AUTO_ARENA arena = {0};
    Str text = with_right_hash(&arena, (Str){(const char *)data, size});
    PatchResult reverted;
    REQUIRE(patch_revert(&arena, text, &reverted) || reverted.error.help[0]);
    require_sound_patch(&arena, text, plan, (PatchOptions){0});
    return 0;
}
