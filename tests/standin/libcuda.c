// A stand-in for the CUDA driver. It runs no kernel: it records each launch, with as many bytes of
// each parameter as the cubin says there are, and advances a clock by the size of the grid.

#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OK = 0, INVALID_VALUE = 1, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700, MAX_PARAMETERS = 256, PAGE = 4096 };

// In a process that has mapped another's memory, a grid of this depth acts out a bad kernel.
enum { FAULTS = 13, HANGS = 17 };

typedef struct {
    int count;
    // The self-test's kernel is acted out: it leaves a checksum of its launch in its first tensor.
    int echoes;
    int sizes[MAX_PARAMETERS];
} Function;

typedef struct {
    uint32_t id, padding, value[16];
} Attribute;

typedef struct {
    uint32_t grid[3], block[3], shared;
    void *stream;
    Attribute *attributes;
    uint32_t attribute_count;
} Config;

enum { L2_BYTES = 4096 };

static char *log_text;
static size_t log_size;
static FILE *log_file;
// A float would lose the shortest launches once it had counted a few seconds.
static double clock_ms;
static __thread void *context;
static unsigned char *mapped;
static size_t mapped_size;
static int pending;
static int queued_events;
static int is_flushed;

// Tests set these.
int next_launch_error;
int refused_grid = -1;
int grid_twice_as_fast_warm = -1;
int capturing;
int refuses_graphs;
int card = 7;
int driver_version = 13000;
int is_other_model;
size_t stack_size = 1024;
size_t free_memory = 1u << 30;

// Tests read this.
int live_graphs;

// The launches since the last call, one to a line.
const char *take_launches(void) {
    if (!log_file) return "";
    fclose(log_file);
    log_file = NULL;
    return log_text;
}

int cuLaunchKernelEx(const Config *config, Function *function, unsigned char **parameters, void **extra) {
    int error = config->grid[0] == refused_grid ? INVALID_VALUE : next_launch_error;
    next_launch_error = OK;
    if (error || extra) return error ? error : INVALID_VALUE;
    if (function->count < 0) return OK;
    if (mapped) {
        unsigned char *first = *(unsigned char **)parameters[0];
        int is_outside = first < mapped || first >= mapped + mapped_size;
        return pending = is_outside ? FAULTS : config->grid[2], OK;
    }
    if (function->echoes) {
        uint64_t sum = config->grid[0] << 16 | config->grid[1] << 8 | config->grid[2];
        for (int i = 0; i < function->count; i++)
            for (int byte = 0; byte < function->sizes[i]; byte++) sum = sum * 257 + parameters[i][byte];
        return **(uint64_t **)parameters[0] = sum, OK;
    }
    if (!log_file) {
        free(log_text);
        log_file = open_memstream(&log_text, &log_size);
    }
    fprintf(log_file, "function=%p grid=%u,%u,%u block=%u,%u,%u shared=%u stream=%lu attributes=",
            (void *)function, config->grid[0], config->grid[1], config->grid[2], config->block[0],
            config->block[1], config->block[2], config->shared, (unsigned long)config->stream);
    for (uint32_t i = 0; i < config->attribute_count; i++) {
        const Attribute *attribute = &config->attributes[i];
        fprintf(log_file, "%u:%u", attribute->id, attribute->value[0]);
        if (attribute->id == 4) fprintf(log_file, ":%u:%u", attribute->value[1], attribute->value[2]);
        fputc(',', log_file);
    }
    fputs(" parameters=", log_file);
    for (int i = 0; i < function->count; i++) {
        for (int byte = 0; byte < function->sizes[i]; byte++) fprintf(log_file, "%02x", parameters[i][byte]);
        fputc(',', log_file);
    }
    fputc('\n', log_file);
    clock_ms += config->grid[0] / (config->grid[0] == grid_twice_as_fast_warm && !is_flushed ? 2048.0f : 1024.0f);
    is_flushed = 0;
    return OK;
}

int cuModuleLoadData(const void **module, const void *image) {
    enum { JIT_COMPILATION_DISABLED = 223 };
    if (memcmp(image, ELFMAG, SELFMAG)) return *module = image, getenv("CUDA_DISABLE_PTX_JIT") ? JIT_COMPILATION_DISABLED : OK;
    // The caller may free its image, which ends with the table of sections for all that is read here.
    const Elf64_Ehdr *header = image;
    size_t sections = header->e_shoff + header->e_shnum * header->e_shentsize;
    return *module = memcpy(malloc(sections), image, sections), OK;
}

// Opens a file among the pipes of the MPS daemon, and says whether it could.
static int touch_mps(const char *name, int flags) {
    char path[PAGE];
    snprintf(path, sizeof path, "%s/%s", getenv("CUDA_MPS_PIPE_DIRECTORY") ?: "/dev/null", name);
    return !close(open(path, flags, 0600));
}

static int is_mps_client(void) { return touch_mps("control", O_RDONLY); }

// A MIG instance has a UUID of its own, which this older function does not give.
int cuDeviceGetUuid(char *out, int device) { return getenv("STANDIN_MIG") ? memset(out, 1, 16), OK : NOT_FOUND; }

// Tests set this, which puts every stream in a green context.
int green_multiprocessors;
int cuStreamGetGreenCtx(void *stream, int **out) { return *out = green_multiprocessors ? &green_multiprocessors : NULL, OK; }
int cuGreenCtxGetDevResource(int *green, uint32_t *resource, int type) { return resource[24] = *green, OK; }

// Reads the sizes of the parameters from the section `.nv.info.<name>`. PTX text has none.
int cuModuleGetFunction(Function **out, const unsigned char *image, const char *name) {
    Function *function = *out = calloc(1, sizeof *function);
    function->echoes = !strcmp(name, "_echo_arguments");
    // Our own kernels take no time and are not logged, unless a test looks for their cubins.
    int is_silent = !strncmp(name, "tunewright_", 11) && !getenv("CUDA_DISABLE_PTX_JIT");
    if (is_silent || memcmp(image, ELFMAG, SELFMAG)) return function->count = -1, OK;
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    const char *names = (const char *)image + sections[header->e_shstrndx].sh_offset;
    for (int i = 0; i < header->e_shnum; i++) {
        const char *title = names + sections[i].sh_name;
        if (strncmp(title, ".nv.info.", 9) || strcmp(title + 9, name)) continue;
        const unsigned char *at = image + sections[i].sh_offset, *end = at + sections[i].sh_size;
        for (; at < end; at += 4 + (at[0] == 4 ? at[2] | at[3] << 8 : 0)) {
            if (at[1] != 0x17) continue;
            int ordinal = at[8] | at[9] << 8;
            function->sizes[ordinal] = (at[14] | at[15] << 8) >> 2;
            if (ordinal >= function->count) function->count = ordinal + 1;
        }
    }
    return OK;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    enum { MULTIPROCESSORS = 16, MPS_ENABLED = 133 };
    if (attribute == MPS_ENABLED) return *value = is_mps_client(), OK;
    if (attribute == MULTIPROCESSORS && getenv("STANDIN_MIG")) return *value = 16, OK;
    if (attribute == MULTIPROCESSORS && is_mps_client())
        return *value = 132 * atoi(getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") ?: "100") / 100, OK;
    enum { L2_SIZE = 38, MAJOR = 75, SHARED_PER_SM = 81, SHARED_OPT_IN = 97 };
    *value = attribute == SHARED_OPT_IN || attribute == SHARED_PER_SM ? 232448
             : attribute == L2_SIZE                                   ? L2_BYTES
             : attribute == MAJOR                                     ? 9
                                                                      : 0;
    return OK;
}

int cuFuncGetAttribute(int *value, int attribute, void *function) { return *value = attribute ? 0 : 1024, OK; }

// The one allocation that can be looked up, and its memory type, device and pool. Tests set it.
struct {
    uint64_t start, size, type, device, pool;
} allocation;

int cuMemGetAddressRange_v2(uint64_t *start, size_t *size, uint64_t address) {
    if (address - allocation.start >= allocation.size) return NOT_FOUND;
    return *start = allocation.start, *size = allocation.size, OK;
}

int cuPointerGetAttribute(void *out, int attribute, uint64_t address) {
    enum { MEMORY_TYPE = 2, DEVICE_ORDINAL = 9, MEMPOOL_HANDLE = 17 };
    if (attribute == MEMORY_TYPE) return *(uint32_t *)out = allocation.type, OK;
    if (attribute == DEVICE_ORDINAL) return *(int *)out = allocation.device, OK;
    return *(uint64_t *)out = attribute == MEMPOOL_HANDLE ? allocation.pool : address, OK;
}

int cuGetErrorString(int error, const char **text) { return *text = "stand-in error", OK; }

// The cards are those that CUDA_VISIBLE_DEVICES lists, by one digit each.
static const char *cards(void) {
    const char *listed = getenv("CUDA_VISIBLE_DEVICES");
    return listed && *listed && !listed[strspn(listed, "0123456789,")] ? listed : "0";
}

static int number_of(int device) { return cards()[2 * device] - '0'; }
int cuDeviceGetCount(int *out) { return *out = (strlen(cards()) + 1) / 2, OK; }

int cuCtxGetCurrent(void **out) { return *out = context, OK; }
int cuCtxSetCurrent(void *to) { return context = to, OK; }
int cuDevicePrimaryCtxRetain(void **out, int device) { return *out = &clock_ms, OK; }
int cuCtxGetLimit(size_t *out, int limit) { return *out = limit ? 1 << 20 : stack_size, OK; }
int cuCtxSetLimit(int limit, size_t size) { return stack_size = limit ? stack_size : size, OK; }
int cuCtxGetDevice(int *out) { return *out = 0, OK; }
int cuDeviceGet(int *out, int ordinal) { return *out = ordinal, OK; }
int cuDriverGetVersion(int *out) { return *out = driver_version, OK; }
int cuDeviceGetName(char *out, int size, int device) { return snprintf(out, size, is_other_model ? "Other" : "Stand-in"), OK; }
int cuDeviceGetPCIBusId(char *out, int size, int device) { return snprintf(out, size, "0:%d", card), OK; }
int cuDeviceGetUuid_v2(char *out, int device) { return memset(out, card + number_of(device), 16), OK; }
int cuStreamIsCapturing(void *stream, int *status) { return *status = capturing, OK; }

int cuMemGetInfo_v2(size_t *free, size_t *total) { return *free = *total = free_memory, OK; }
int cuMemHostAlloc(void **out, size_t size, unsigned flags) { return *out = malloc(size), OK; }
int cuMemFreeHost(void *memory) { return free(memory), OK; }

// Device memory is a file in memory, so that it can be shared. Its first page is its handle.
typedef struct {
    int owner, file;
    size_t size, padding[6];
} Handle;

static unsigned char *map(int file, size_t size) {
    return (unsigned char *)mmap(0, PAGE + size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) + PAGE;
}

int cuMemAlloc_v2(unsigned char **out, size_t size) {
    Handle handle = {getpid(), memfd_create("device", MFD_CLOEXEC), size};
    if (ftruncate(handle.file, PAGE + size)) return INVALID_VALUE;
    *out = map(handle.file, size);
    return *(Handle *)(*out - PAGE) = handle, OK;
}

int cuMemFree_v2(unsigned char *memory) {
    Handle handle = *(Handle *)(memory - PAGE);
    return close(handle.file) || munmap(memory - PAGE, PAGE + handle.size);
}

int cuIpcGetMemHandle(Handle *out, unsigned char *memory) { return *out = *(Handle *)(memory - PAGE), OK; }
int cuIpcCloseMemHandle(unsigned char *memory) { return mapped = NULL, munmap(memory - PAGE, PAGE + mapped_size); }

int cuIpcOpenMemHandle_v2(unsigned char **out, Handle handle, unsigned flags) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.owner, handle.file);
    int file = open(path, O_RDWR);
    if (file < 0) return INVALID_VALUE;
    *out = mapped = map(file, mapped_size = handle.size);
    return close(file);
}

int cuStreamSynchronize(void *stream) {
    queued_events = 0;
    if (pending == FAULTS && is_mps_client()) touch_mps("fault", O_CREAT | O_WRONLY);
    if (pending == HANGS) sleep(20);
    return pending == FAULTS ? ILLEGAL_ADDRESS : OK;
}

int cuMemcpyAsync(void *to, void *from, size_t size, void *stream) { return memmove(to, from, size), OK; }
int cuMemsetD8Async(void *to, unsigned char byte, size_t size, void *stream) {
    is_flushed |= size > L2_BYTES;
    return memset(to, byte, size), OK;
}

// A map holds all that it was made from. Its second word, which drivers' clients edit, stays zero.
int cuTensorMapEncodeTiled(uint64_t *map, uint8_t type, uint8_t rank, uint64_t address, uint64_t *shape,
                           uint64_t *strides, uint32_t *block, uint32_t *steps, uint8_t interleave,
                           uint8_t swizzle, uint8_t promotion, uint8_t fill) {
    memset(map, 0, 128);
    map[0] = address;
    memcpy(map + 2, (uint8_t[]){type, rank, interleave, swizzle, promotion, fill}, 6);
    for (int i = 0; i < rank; i++) {
        map[3 + i] = shape[i] << 32 | block[i] << 8 | steps[i];
        if (i) map[8 + i] = strides[i - 1];
    }
    return OK;
}

// A graph is the time that its launches take, half of what they take alone. They are not recorded.
int cuGraphCreate(float **out, unsigned flags) { return *out = calloc(1, sizeof **out), OK; }
int cuGraphInstantiateWithFlags(float **out, float *graph) { return cuGraphCreate(out, 0), **out = *graph, live_graphs++, OK; }
int cuGraphLaunch(float *graph, void *stream) { return clock_ms += *graph, OK; }
int cuGraphDestroy(float *graph) { return free(graph), OK; }
int cuGraphExecDestroy(float *graph) { return free(graph), live_graphs--, OK; }

int cuGraphAddKernelNode_v2(void **out, float *graph, void **after, size_t count, uint32_t *node) {
    if (refuses_graphs || count != (*graph > 0)) return INVALID_VALUE;
    return *graph += node[2] / 2048.0f, *out = graph, OK;
}

int cuEventCreate(double **out, unsigned flags) { return *out = malloc(sizeof **out), OK; }
int cuEventDestroy_v2(double *event) { return free(event), OK; }

// As on a real device, a sample that is queued behind another reads differently.
int cuEventRecord(double *event, void *stream) {
    if (++queued_events > 2) clock_ms += 1 / 1024.0f;
    return *event = clock_ms, OK;
}

// The program's other streams have work for as long as this is set.
int is_busy_elsewhere;
int cuCtxRecordEvent(void *context, double *event) { return *event = is_busy_elsewhere ? -1 : clock_ms, OK; }
int cuEventQuery(double *event) { return queued_events = 0, *event < 0 && is_busy_elsewhere ? 600 : OK; }

int cuEventElapsedTime(float *out, double *start, double *stop) { return *out = *stop - *start, OK; }

#define IDLE(name) int name(void) { return OK; }
IDLE(cuInit) IDLE(cuCtxPushCurrent_v2) IDLE(cuCtxPopCurrent_v2)
IDLE(cuFuncSetAttribute) IDLE(cuFuncSetCacheConfig) IDLE(cuModuleUnload) IDLE(cuCtxSynchronize)
