// A stand-in for the part of libcuda.so.1 that reads a graph during its capture, and a device's
// attributes. It is compiled against CUDA's own header, which checks each signature and gives each
// function its versioned name. A stream is a small number. One capture runs at a time, and other
// streams join it by waiting.
#include <cuda.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { STREAMS = 8, MOST_NODES = 4096, NAME_SIZE = 96, FIRST_DEVICE = 7 };

typedef struct {
    CUgraphNode items[STREAMS];
    size_t count;
} Dependencies;

struct CUgraphNode_st {
    CUgraphNodeType type;
    char name[NAME_SIZE];
    Dependencies after;
};

// Each capture uses the same addresses again, as an allocator may.
static struct CUgraph_st {
    struct CUgraphNode_st nodes[MOST_NODES];
    size_t count;
} graph;

static Dependencies next_after[STREAMS];
static CUstreamCaptureStatus status;
static cuuint64_t capture_id;

// What the tests set and call.

bool lists_newest_first;
char failing_function[NAME_SIZE];
int calls_until_failure;
int calls_so_far;

const size_t LAYOUT[] = {
    sizeof(CUDA_KERNEL_NODE_PARAMS),
    offsetof(CUDA_KERNEL_NODE_PARAMS, func),
    offsetof(CUDA_KERNEL_NODE_PARAMS, kern),
    sizeof(CUgraphEdgeData),
    sizeof(CUgraphNodeType),
    sizeof(CUstreamCaptureStatus),
};

void begin_capture(void);
void end_capture(void);
void invalidate_capture(void);
void wait_for_stream(int stream, int other);
void launch(int stream, const char *name);

void begin_capture(void) {
    memset(next_after, 0, sizeof next_after);
    graph.count = 0;
    status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    capture_id++;
}

void end_capture(void) {
    status = CU_STREAM_CAPTURE_STATUS_NONE;
}

void invalidate_capture(void) {
    status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
}

void wait_for_stream(int stream, int other) {
    Dependencies *own = &next_after[stream];
    for (size_t i = 0; i < next_after[other].count; i++) {
        own->items[own->count++] = next_after[other].items[i];
    }
}

void launch(int stream, const char *name) {
    CUgraphNode node = &graph.nodes[graph.count++];
    *node = (struct CUgraphNode_st){.type = CU_GRAPH_NODE_TYPE_KERNEL, .after = next_after[stream]};
    if (strcmp(name, "memcpy") == 0) {
        node->type = CU_GRAPH_NODE_TYPE_MEMCPY;
    } else if (strcmp(name, "memset") == 0) {
        node->type = CU_GRAPH_NODE_TYPE_MEMSET;
    }
    memcpy(node->name, name, strnlen(name, NAME_SIZE - 1));
    next_after[stream] = (Dependencies){.items = {node}, .count = 1};
}

// The driver's functions.

static bool fails(const char *function) {
    calls_so_far++;
    return strcmp(function, failing_function) == 0 && calls_until_failure-- <= 0;
}

/** Once its capture has ended or failed, a graph and its nodes may have been freed. */
static bool fails_on_graph(const char *function) {
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        abort();
    }
    return fails(function);
}

static CUgraphNode listed_node(CUgraph owner, size_t index) {
    return &owner->nodes[lists_newest_first ? owner->count - 1 - index : index];
}

CUresult cuStreamGetCaptureInfo(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                cuuint64_t *id_out, CUgraph *graph_out,
                                const CUgraphNode **dependencies_out,
                                const CUgraphEdgeData **edgeData_out, size_t *numDependencies_out) {
    if (fails(__func__) || (uintptr_t)hStream >= STREAMS || dependencies_out || edgeData_out) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *captureStatus_out = hStream ? status : CU_STREAM_CAPTURE_STATUS_NONE;
    if (*captureStatus_out == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        *id_out = capture_id;
        *graph_out = &graph;
    }
    if (numDependencies_out) {
        *numDependencies_out = next_after[(uintptr_t)hStream].count;
    }
    return CUDA_SUCCESS;
}

/** An H200, whose bandwidth is given as 4.8 TB/s; a GB10, with 273 GB/s; and a small board. */
static const struct {
    int kilohertz, bits, is_integrated;
} DEVICES[] = {{3201000, 6016, 0}, {8533000, 256, 1}, {1300000, 256, 1}};

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal + FIRST_DEVICE;
    return (size_t)ordinal < sizeof DEVICES / sizeof *DEVICES ? CUDA_SUCCESS
                                                              : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    int ordinal = dev - FIRST_DEVICE;
    *pi = attrib == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE         ? DEVICES[ordinal].kilohertz
          : attrib == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH ? DEVICES[ordinal].bits
          : attrib == CU_DEVICE_ATTRIBUTE_INTEGRATED              ? DEVICES[ordinal].is_integrated
                                                                  : -1;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes) {
    if (fails_on_graph(__func__)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    for (size_t i = 0; nodes && i < *numNodes; i++) {
        nodes[i] = i < hGraph->count ? listed_node(hGraph, i) : NULL;
    }
    if (!nodes || *numNodes > hGraph->count) {
        *numNodes = hGraph->count;
    }
    return CUDA_SUCCESS;
}

/** Every edge has data, as between kernels that may overlap. */
CUresult cuGraphGetEdges(CUgraph hGraph, CUgraphNode *from, CUgraphNode *to,
                         CUgraphEdgeData *edgeData, size_t *numEdges) {
    if (fails_on_graph(__func__)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (from && !edgeData) {
        return CUDA_ERROR_LOSSY_QUERY;
    }
    size_t count = 0;
    for (size_t i = 0; i < hGraph->count; i++) {
        CUgraphNode node = listed_node(hGraph, i);
        for (size_t j = 0; j < node->after.count; j++, count++) {
            if (from && count < *numEdges) {
                from[count] = node->after.items[j];
                to[count] = node;
                edgeData[count] = (CUgraphEdgeData){.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
            }
        }
    }
    *numEdges = count;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type) {
    if (fails_on_graph(__func__)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *type = hNode->type;
    return CUDA_SUCCESS;
}

/** Every other node has a CUkernel in place of a CUfunction. Either handle is the name itself. */
CUresult cuGraphKernelNodeGetParams(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    if (fails_on_graph(__func__) || hNode->type != CU_GRAPH_NODE_TYPE_KERNEL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    if ((hNode - graph.nodes) % 2) {
        *nodeParams = (CUDA_KERNEL_NODE_PARAMS){.kern = (CUkernel)hNode->name};
    } else {
        *nodeParams = (CUDA_KERNEL_NODE_PARAMS){.func = (CUfunction)hNode->name};
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc) {
    if (fails(__func__) || !hfunc) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *name = (const char *)hfunc;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char **name, CUkernel hfunc) {
    if (fails(__func__) || !hfunc) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *name = (const char *)hfunc;
    return CUDA_SUCCESS;
}
