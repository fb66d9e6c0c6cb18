/** Every threshold of the account and the findings, with the reason for it. */
#pragma once

// Reading the device's timeline.
enum {
    /** So short a kernel is mostly the cost of starting one. */
    SMALL_KERNEL_NS = 10000,
    /** A kernel starts within this time of its launch, so an earlier launch would save that too. */
    LAUNCH_LATENCY_NS = 20000,
    /** A first kernel that starts this long after its launch was queued behind unrecorded work. */
    SHORTEST_QUEUEING_NS = 200000,
    /** A wait in which the device seems idle for so long, and for most of it, is for lost work. */
    LONGEST_IDLE_WAIT_NS = 1000000,
    /** Of a step's launches. If more have lost their kernels, its idle time says nothing. */
    MOST_LOST_PERCENT = 5,
    /** Of one matrix product's time. The same product in another layer takes less than this. */
    OTHER_PRODUCT_PERCENT = 125,
};

// Reading the host's timeline.
enum {
    /** A wait in which the device works for less than this has found it done. */
    SHORTEST_BLOCKING_WAIT_NS = 20000,
    /** Of a step's device work. What comes before or after so little of it is between steps. */
    EDGE_PERCENT = 5,
    /** A step waits for its results after this much of its work. Drafting may launch the rest. */
    RESULTS_AFTER_PERCENT = 75,
    /** A function exists only for its wait if the waiting operator is one part in this many. */
    WAITING_FUNCTION_PARTS = 8,
    /** A time between two launches is the host's own work if it is this long, */
    SHORTEST_PAUSE_NS = 100000,
    /** and this many times the usual time between them. */
    PAUSE_IN_MEDIANS = 10,
    /** With fewer launches in a step, the time between them has no usual length. */
    FEWEST_LAUNCHES = 16,
    /** Host work is put down to an inner function that has one part in this many of it. */
    INNER_FUNCTION_PARTS = 3,
    /** Code with so many launches in a step runs a model, however little the device does for it. */
    LAUNCHES_OF_A_MODEL = 256,
    /** So many of the largest costs share the idle time after them. The rest keep what they see. */
    MOST_CANDIDATES = 8,
};

// What happens once, or now and then.
enum {
    /** Real traces had up to three slow calls of one function, one for each kernel that it loads.
     */
    MOST_FIRST_USES = 8,
    /** A first use takes this many times as long as any later call, */
    FIRST_USE_FACTOR = 5,
    /** and at least this long. */
    SHORTEST_FIRST_USE_NS = 500000,
    /** The host is slow in a recording's first step, by up to 3.4 times. From here on that shows.
     */
    FIRST_STEP_PERCENT = 10,
    /** A stall doubles its step, or adds this many times the host's usual part of it. */
    STALL_FACTOR = 10,
    /** Shorter ones are the system's usual noise. */
    SHORTEST_STALL_NS = 5000000,
    /** The period of Linux's CPU quota, and how closely the ends of stalls must keep to it. */
    QUOTA_PERIOD_NS = 100000000,
    QUOTA_TOLERANCE_NS = 3000000,
    /** Of a function's mean calls in a step. With so many, a quick step ran the same code. */
    SAME_CALLS_PERCENT = 75,
    /** Fewer stalls than this show no pattern. */
    FEWEST_STALLS_IN_A_PATTERN = 3,
};

// The profiler's own cost.
enum {
    /** Recording adds about 1 us to a Python call, and several to an operator. */
    TRACED_CALL_NS = 1000,
    MOST_TRACED_CALL_NS = 10000,
    /** Of the device's work. Recording lengthens small kernels, so a true step may be this short.
     */
    LEAST_STEP_PERCENT = 67,
    /** Of a recorded step. The true time is of earlier steps, and may be this long by chance. */
    SAME_STEP_PERCENT = 110,
    /** The profiler's cost is not all in its own frames, and can be mistaken for this much. */
    LEAST_HOST_FINDING_NS = 100000,
};

// Verdicts, as shares of the steps' time.
enum {
    HOST_BOUND_PERCENT = 15,
    COMMUNICATION_BOUND_PERCENT = 30,
    INPUT_BOUND_PERCENT = 30,
    /** A wait for requests or for missing work skews the headline's figures from here on. */
    NOTABLE_WAIT_PERCENT = 5,
};

// Findings, as shares of the steps' time unless they say otherwise.
enum {
    LEAST_FINDING_PERCENT = 2,
    /** A function with less is no finding if recording inflates it. */
    LONE_FUNCTION_PERCENT = 5,
    /** In a stage's only step, less may be the profiler, or the system taking the CPU away. */
    LONE_STEP_PERCENT = 25,
    /** A healthy real server in graphs, without overlap scheduling, has a gap of 7%. */
    HOST_GAP_PERCENT = 8,
    LAUNCH_BOUND_PERCENT = 8,
    /** Host work with no name to look for must be large to be of use. */
    UNNAMED_WORK_PERCENT = 10,
    /** A scheduler in a process of its own always costs a little, as one between steps does. */
    OTHER_PROCESS_PERCENT = HOST_GAP_PERCENT,
    /** Of a step that replays a graph: one that replays none must be this long to have missed. */
    GRAPH_MISS_PERCENT = 130,
};

// Findings on the device.
enum {
    /** Fewer instances of a module have no usual time. */
    FEWEST_INSTANCES = 3,
    /** Of the median instance in the same step. Healthy layers differ by far less. */
    SLOW_LAYER_PERCENT = 140,
    /** If more than one instance, and one in this many, is slow, the model has two kinds of layer.
     */
    SLOW_LAYER_PARTS = 8,
    /** A layer must be slow in so many steps, and in this share of all, so noise is no finding. */
    FEWEST_AGREEING_STEPS = 3,
    AGREEING_STEPS_PERCENT = 75,
    /** Of a slow layer's excess. A module inside it that has this much is named in its place. */
    INNER_MODULE_PERCENT = 75,
    /** Of the device's work and not of the step, so that a slow host does not hide a slow layer. */
    LAYER_EXCESS_PERCENT = 5,
    /** Of the time at the best rate. Well-tuned products of different shapes are closer than this,
     */
    SLOW_PRODUCT_PERCENT = 125,
    /** but the other categories each hold kernels that do quite different things. */
    SLOW_KERNEL_PERCENT = 200,
    /** What any kernel may take to start and end, beside its work. */
    KERNEL_START_NS = 6000,
    /** Work with less than one part in this many of a kernel's bytes may owe its rate to a cache.
     */
    COMPARABLE_BYTES_PARTS = 8,
    /** With more arithmetic than this, memory is not the limit on any current device. */
    COMPUTE_BOUND_FLOPS_FOR_A_BYTE = 1000,
    /** With less than this, memory is the limit on all of them, in 16 bits or fewer. */
    MEMORY_BOUND_FLOPS_FOR_A_BYTE = 33,
    /** Of a device's bandwidth. Its best kernels reach about this much. */
    REACHABLE_BANDWIDTH_PERCENT = 85,
    /** A grid is small on under one part in this many of the SMs, if its kernel takes this long. */
    SMALL_GRID_PARTS = 4,
    SHORTEST_SMALL_GRID_NS = 15000,
    /** Even a well-fused model has three small kernels in a row. */
    FEWEST_SMALL_KERNELS = 4,
    /** In a step. Fewer are the bookkeeping that every step has. */
    FEWEST_SMALL_KERNELS_IN_A_STEP = 8,
    /** After a longer pause between two kernels, something other than launching came between. */
    LONGEST_PAUSE_IN_A_RUN_NS = 200000,
    /** Of the work that a batch would need if work grew in proportion to it, which is the most. */
    PADDING_PERCENT = 115,
    /** On each side of a jump in time, so that one odd step makes none. */
    FEWEST_STEPS_AT_A_JUMP = 2,
    COMMUNICATION_PERCENT = 5,
};

// The account and the findings of a watch.
enum {
    /** What a sample stands for, unless the watch is so long that it has plenty. */
    SAMPLE_NS = 10000000,
    /** Fewer samples than this say nothing. */
    SHORTEST_SAMPLED_NS = 5 * SAMPLE_NS,
    /** The fit has six terms. With fewer steps than this, it would follow a stall. */
    FEWEST_FITTED_STEPS = 20,
    FEWEST_STEPS_IN_A_SLICE = 3,
    /** A function stalls a step only if it has this many times its usual share of it. */
    UNUSUAL_FACTOR = 3,
    /** Of a function's samples. With so many in Python, it is nothing but host work. */
    ALL_HOST_WORK_PERCENT = 75,
    /** A function must exceed this by two standard errors. Those of a healthy model reach 5%, */
    SAMPLED_WORK_PERCENT = 6,
    /** but a scheduler runs no model. */
    SCHEDULER_WORK_PERCENT = 3,
    /** Every client notices a pause this long, so a few of them are a finding from 1% on. */
    LONG_STALL_NS = 150000000,
    LONG_STALLS_PERCENT = 1,
    /** Stalls in no one function are mostly the machine's noise. */
    UNNAMED_STALL_PERCENT = 10,
    SAMPLED_WAIT_PERCENT = 15,
    /** A front end works beside the steps, so its code limits the server only from here on, */
    BUSY_FRONTEND_PERCENT = 80,
    NEVER_IDLE_PERCENT = 95,
    /** but one function with this much of its time delays every token. */
    FRONTEND_WORK_PERCENT = 25,
    GIL_PERCENT = 10,
    /** A server's own processes and its clients often share a core for a moment. */
    CPU_STARVED_PERCENT = 25,
    THROTTLED_PERCENT = 5,
    /** Of a GPU's highest clock. A healthy one under load often runs a little below that. */
    THROTTLED_CLOCK_PERCENT = 75,
    THROTTLED_DEVICE_PERCENT = 10,
};

// Comparing ranks.
enum {
    /** On a CPU, and in one stage of several, fewer steps agree by chance too often. */
    FEWEST_LATE_STEPS = 3,
    /** Beyond those, one step in this many may disagree. */
    STEPS_FOR_AN_EXCEPTION = 4,
    /** Of the time in collectives. Their own lengths differ a little from rank to rank. */
    LATE_PERCENT_OF_COLLECTIVES = 10,
    /** Of a step. Ranks that share a CPU's cores keep each other waiting all the time, */
    LATE_ON_A_CPU_PERCENT = 5,
    /** so the late one must also take this many times as long for something. */
    SLOWER_ON_A_CPU_FACTOR = 2,
    /** A function or a kernel explains a lateness if it has one part in this many of it. */
    EXPLAINING_PARTS = 3,
    /** A function with less than one part in this many of a step explains no finding. */
    MOST_DELAYS_KEPT = 200,
    /** Of a step, and of all steps. Ranks' work always differs a little, as with experts. */
    UNEVEN_WORK_PERCENT = 10,
    /** Healthy devices of one model differ by up to 5%, with their temperature. */
    SLOW_DEVICE_PERCENT = 108,
    /** On a slow device, the kernels with this much of the time are slower, */
    SLOWED_WORK_PERCENT = 80,
    /** each by at least one part in this many of what all are, */
    SLOWED_KERNEL_PARTS = 2,
    /** and they are so many that no one kernel's input explains it. */
    FEWEST_SLOWED_KERNELS = 3,
};

// Comparing two captures.
enum {
    /** Neighbouring steps are alike, so a capture's noise is judged from so many spans of it. */
    SPANS_OF_A_CAPTURE = 5,
    /** Where a busy machine slowed a real server's median step by 25%, so many were as before. */
    FASTEST_STEPS_PERCENT = 2,
    /** With fewer steps, that share is too few of them to go by. */
    FEWEST_STEPS_FOR_THE_FASTEST = 200,
    /** Another program on the same core lengthened a real server's steps by up to 55%. */
    MOST_DRIFT_PERCENT = 60,
    /** With fewer steps on a side, two captures of one server often do not overlap. */
    FEWEST_COMPARED_STEPS = 4,
    /** Of a step, or of the device's work. A smaller change is not looked into. */
    LEAST_CHANGE_PERCENT = 2,
    /** Of a step. A function that only one side has is named from here on, whatever the noise. */
    ONE_SIDED_FUNCTION_PERCENT = 5,
    /** Pauses come by chance too, so they must add this much of a step to be named. */
    CHANGE_BY_PAUSES_PERCENT = 25,
    /** So many kernels must have changed by one factor, for that to be no coincidence. */
    FEWEST_ALIKE_KERNELS = 3,
    /** Of their common growth: how far each one's may be from it. */
    ALIKE_GROWTH_PERCENT = 20,
    /** Of the device's work. A kernel with less is too noisy to speak against a common factor. */
    LEAST_ALIKE_KERNEL_PERCENT = 1,
};
