/** The ways in which a report's time is shared out into rows. A new `--by` is one entry here. */
#pragma once

#include "trace/analyse/profile.h"

/** The row of what the profiler and our helper add. */
#define PROFILERS_NAME "(profiler)"

typedef enum { NAME_FRAME, NAME_MODULE, NAME_KERNEL, NAME_OTHER } NameKind;

/** What a row or a stack's level is called. Texts come from the trace, and may hold any bytes. */
typedef struct {
    const char *full;
    const char *brief; ///< For people: demangled, and without templates or long paths.
    NameKind kind;
    Frame frame;
    bool is_library;
} Name;

/** Samples with equal keys make one row. In one report, equal names are at the same address. */
typedef struct {
    const Name *name;
    const Name *code;                  ///< A frame, or a remark in brackets.
    const Name *module, *outer_module; ///< The classes of the two innermost nn.Modules.
    const Name *call_site;             ///< Where to open.
    const Name *op;                    ///< The operator, or on the host the runtime call.
    const Name *shapes, *grid;         ///< As JSON arrays. The grid only where there is no shape.
    const Name *source;                ///< The text of `line`.
    int64_t line;                      ///< That `call_site` is at, or 0.
    int64_t product;                   ///< As in SampleKey.
    uint32_t position;                 ///< In a sequence.
    uint16_t is_compiled;              ///< torch.compile made the code that launched it.
    uint16_t line_kind;                ///< A LineKind.
} RowKey;

/** A stack by its innermost level. Stacks share their outer levels, however deep they are. */
typedef struct FoldedLevel {
    const struct FoldedLevel *outer; ///< Or NULL.
    const Name *name;
} FoldedLevel;

typedef struct {
    const FoldedLevel *innermost; ///< The kernel or runtime call, if there is one.
    int64_t ns;
    bool is_lent;
} FoldedStack;

typedef VEC(FoldedStack) FoldedStacks;

typedef struct {
    RowKey key;
    int64_t count, ns;
    int64_t lent_ns; ///< The part whose stack is from a reference trace.
    Category category;
    Cost cost; ///< Of all its calls.
    // Only by layer, where `ns` is the time of the events whose innermost layer is of this class:
    int64_t inclusive_ns; ///< With that of the layers inside it. This is the class's total.
    int64_t instances, least_ns, median_ns, most_ns; ///< How that total is spread over them.
    const char *costliest; ///< The instance with `most_ns`, such as "DecoderLayer_7".
    StackId costliest_level;
    // Only in a report with stacks:
    FoldedStacks stacks; ///< The costliest few.
    int64_t stack_count;
} Row;

/** The costliest first, and then by name. */
typedef VEC(Row) Rows;

/** Gives one trace's names a place in a report, which outlives the trace. */
typedef struct {
    Arena *arena; ///< The report's.
    const Trace *trace;
    Map keys; ///< Its arena is freed when the report is complete.
    VEC(Name *) names;
    const Name **of_level, **of_array, **of_event; ///< By NameId, as far as they were needed.
    const FoldedLevel **of_stack;                  ///< By StackId, likewise.
} Namer;

/** What a table's column shows. */
typedef enum {
    ROW_END,
    ROW_SHARE,
    ROW_TIME,
    ROW_COUNT,
    ROW_KERNEL,
    ROW_NAME,
    ROW_FRAME,
    ROW_MODULE,
    ROW_TIME_OF_A_CALL,
    ROW_CALLS_IN_A_STEP,
    ROW_RATE,
    ROW_SHAPE,
    ROW_CALL_SITE,
    ROW_SOURCE,
    ROW_RUNTIME_CALL,
    ROW_INCLUSIVE_SHARE,
    ROW_INCLUSIVE_TIME,
    ROW_OWN_TIME,
    ROW_INSTANCES,
    ROW_LEAST,
    ROW_MEDIAN,
    ROW_MOST,
    ROW_COSTLIEST,
} RowField;

typedef enum {
    BY_SITE,
    BY_KERNEL,
    BY_FRAME,
    BY_OP,
    BY_LAYER,
    BY_CALL,          ///< The first screen's rows.
    BY_CODE_IN_LAYER, ///< Only in a report with stacks, for the page of a diff.
    BY_CATEGORY,
    BY_RANGE,
    BY_IDLE,
    BY_HOST,
    BY_WAIT,
    BY_SEQUENCE,
    BY_STEP,
    BY_RANK,
    BY_COUNT,
} By;

typedef struct {
    const char *word;     ///< After `--by`.
    const char *json_key; ///< NULL if its rows are not in the JSON, or it has a table of its own.
    const char *title;    ///< Of the column with the names.
    RowKey (*key_of)(Namer *namer, const Sample *sample);
    void (*complete)(Namer *namer, Samples samples, Rows *rows); ///< May be NULL.
    SampleKind samples;
    RowField columns[10];
} Grouping;

extern const Grouping GROUPINGS[BY_COUNT];

/** The grouping with this word, or `usual` for NULL. */
By grouping_named(const char *word, By usual);

bool grouping_has(By by, RowField column);

/** Without a device, the operators stand in for kernels. */
const char *grouping_title(By by, bool has_device);

Namer namer_open(Arena *arena, Arena *scratch, const Trace *trace);

/** Of a kernel, or of an operator that stands for one. */
const Name *name_of_event(Namer *namer, NameId id);

/** Of a stack's innermost level. */
const Name *name_of_level(Namer *namer, StackId stack);

/** Any other text. */
Name *name_of_text(Namer *namer, Str text);

/**
 * The same text for all levels of one instance of a layer. The profiler and our helper number
 * modules separately, so the class around it is part of the text.
 */
Str instance_key(Arena *arena, const Trace *trace, StackId layer);

/** Adds the samples up into the rows of one grouping. */
Rows group_samples(Namer *namer, Samples samples, By by);

/** What stands in place of a sample's stack, or NULL. */
const char *remark_on(const Sample *sample, SampleKind kind);
