// The outline, the parser and the operations, on any source.
#include "patching.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Arena lasting;
    static Plan plans[10];
    if (!plans[0].count) {
        plans[0] = plan_of(&lasting, "memory", "");
        plans[1] = plan_of(&lasting, "rank-guard", "");
        plans[2] = plan_of(&lasting, "rank-guard", "ranks=0,3 rank=self.rank");
        plans[3] = plan_of(&lasting, "keyword", "call=f,self.f,a.b name=k value='x' position=3");
        plans[4] = plan_of(&lasting, "nvtx", "function=A.f label={x}");
        plans[5] = plan_of_step(&lasting, "ensure-import: {module: a.b}");
        plans[6] = plan_of_step(&lasting, "ensure-import: {module: m, name: n, as: x}");
        plans[7] = plan_of_step(&lasting, "insert: {call: [f, a.b], before: 't = 1; print(t)'}");
        plans[8] = plan_of_step(&lasting, "insert: {call: f, after: \"if 1:\\n  print()\"}");
        plans[9] = plan_of_step(&lasting, "insert: {assignment: x, before: pass, after: print(x)}");
    }
    AUTO_ARENA arena = {0};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        PatchOptions options = {.force = size % 2, .strict = i == 0 && size % 3 == 0};
        require_sound_patch(&arena, (Str){(const char *)data, size}, plans[i], options);
    }
    return 0;
}
