// Stands in for the CUDA driver and for NVML, on a host with two GPUs. It cannot make a context.
// Files in $LAB say what uses GPU n: `users-n` holds a count, and `memory-n` a number of MiB.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned noted(const char *what, intptr_t gpu) {
    char path[4096];
    unsigned number = 0;
    snprintf(path, sizeof path, "%s/%s-%d", getenv("LAB"), what, (int)gpu);
    FILE *file = fopen(path, "r");
    if (file && fscanf(file, "%u", &number) != 1) number = 0;
    if (file) fclose(file);
    return number;
}

int cuInit(unsigned flags) { return 0; }
int cuGetErrorString(int error, const char **text) { return *text = "stand-in error", 0; }
int cuDriverGetVersion(int *out) { return *out = 13000, 0; }
int cuDeviceGetCount(int *out) { return *out = 2, 0; }
int cuDeviceGet(int *out, int number) { return *out = number, 0; }
int cuDeviceGetName(char *out, int size, int gpu) { return snprintf(out, size, "Stand-in"), 0; }
int cuDeviceGetPCIBusId(char *out, int size, int gpu) { return snprintf(out, size, "0:%d", gpu), 0; }
int cuDeviceGetUuid_v2(char *out, int gpu) { return memset(out, 16 * noted("card", gpu) + gpu, 16), 0; }

int nvmlInit_v2(void) { return 0; }

int nvmlDeviceGetHandleByUUID(const char *uuid, intptr_t *gpu) {
    return *gpu = uuid[5] - '0', strncmp(uuid, "GPU-", 4) != 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(intptr_t gpu, unsigned *count, void *list) {
    unsigned room = *count;
    return (*count = noted("users", gpu)) > room ? 7 : 0;
}

int nvmlDeviceGetMemoryInfo_v2(intptr_t gpu, uint64_t *memory) {
    if ((uint32_t)memory[0] != (40 | 2 << 24)) return 25;
    uint64_t total = 8ull << 30, reserved = 500 << 20, used = (uint64_t)noted("memory", gpu) << 20;
    memcpy(memory + 1, (uint64_t[]){total, reserved, total - reserved - used, used}, 32);
    return 0;
}
