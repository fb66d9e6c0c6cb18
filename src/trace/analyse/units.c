#include "trace/analyse/units.h"

/** With three digits, in the one of these `count` units that suits it. Each is 1000 of the last. */
static const char *scaled_text(Arena *arena, int64_t number, const char *const *units,
                               size_t count) {
    double size = number < 0 ? -(double)number : (double)number;
    size_t unit = 0;
    // The limits are where rounding would give a fourth digit.
    for (; size >= 999.5 && unit + 1 < count; unit++) {
        size /= 1000;
    }
    int decimals = 2;
    if (unit == 0 || size >= 99.95) {
        decimals = 0;
    } else if (size >= 9.995) {
        decimals = 1;
    }
    return format(arena, "%s%.*f %s", number < 0 ? "-" : "", decimals, size, units[unit]);
}

const char *time_text(Arena *arena, int64_t ns) {
    static const char *const UNITS[] = {"ns", "us", "ms", "s"};
    return scaled_text(arena, ns, UNITS, COUNT_OF(UNITS));
}

const char *bytes_text(Arena *arena, int64_t bytes) {
    static const char *const UNITS[] = {"B", "kB", "MB", "GB", "TB"};
    return scaled_text(arena, bytes, UNITS, COUNT_OF(UNITS));
}

const char *share_text(Arena *arena, int64_t part, int64_t whole) {
    if (!whole) {
        return "-";
    }
    double percent = 100 * (double)part / (double)whole;
    if (percent > 0 && percent < 0.05) {
        return "<0.1%";
    }
    return part == whole ? "100%" : format(arena, "%.1f%%", percent);
}

const char *number_text(Arena *arena, int64_t number) {
    return format(arena, "%lld", (long long)number);
}

const char *count_text(Arena *arena, int64_t count, const char *noun) {
    return format(arena, "%lld %s%s", (long long)count, noun, count == 1 ? "" : "s");
}

const char *rate_text(Arena *arena, Cost cost, int64_t ns) {
    // Current devices do at least this many operations in the time in which they move a byte.
    enum { FLOPS_FOR_A_BYTE = 150 };
    bool is_arithmetic = cost.flops > 0 && cost.flops / FLOPS_FOR_A_BYTE > cost.bytes;
    double giga = (double)(is_arithmetic ? cost.flops : cost.bytes) / (double)ns;
    if (!ns || giga <= 0) {
        return NULL;
    }
    double shown = giga < 999.5 ? giga : giga / 1000;
    return format(arena, "%.*f %s%s/s", shown < 9.95, shown, giga < 999.5 ? "G" : "T",
                  is_arithmetic ? "FLOP" : "B");
}
