/* A libcuda.so.1 for injecting faults under the real cuda-bindings. It does no GPU work, and times nothing.
 *
 * FAULTY_DRIVER_CUDA is its version, such as 12060. Like NVIDIA's driver, it hands out no function at a later
 * version than that. FAULTY_DRIVER_LACKS names one more function to withhold. With FAULTY_DRIVER_FULL, there
 * is no memory for a context. FAULTY_DRIVER_QUERY is the status that asking about a stream gives.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define SUCCEEDS(name) int name() { return 0; }
#define GIVES_HANDLE(name) int name(void **handle) { *handle = malloc(1); return 0; }

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500 };

SUCCEEDS(cuInit)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuDeviceGetPCIBusId)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamBeginCapture)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuGraphLaunch)
SUCCEEDS(cuGraphDestroy)
SUCCEEDS(cuGraphExecDestroy)
GIVES_HANDLE(cuStreamCreate)
GIVES_HANDLE(cuEventCreate)
GIVES_HANDLE(cuGraphInstantiateWithFlags)

static int version(void) { return atoi(getenv("FAULTY_DRIVER_CUDA")); }

int cuDriverGetVersion(int *result) { *result = version(); return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device) { *device = 0; return 0; }
int cuDeviceGetName(char *name) { strcpy(name, "Faulty GPU"); return 0; }
int cuDeviceGetAttribute(int *value) { *value = 8; return 0; }
int cuDeviceTotalMem_v2(size_t *total) { *total = 1 << 30; return 0; }
int cuMemGetInfo(size_t *available, size_t *total) { *available = 1 << 29; *total = 1 << 30; return 0; }
int cuMemAlloc(void **address, size_t size) { *address = malloc(size); return 0; }
int cuMemHostAlloc(void **address, size_t size) { *address = malloc(size); return 0; }
int cuMemFree(void *address) { free(address); return 0; }
int cuMemFreeHost(void *address) { free(address); return 0; }
int cuMemcpyHtoDAsync(void *target, void *source, size_t size) { memcpy(target, source, size); return 0; }
int cuMemcpyDtoDAsync(void *target, void *source, size_t size) { memcpy(target, source, size); return 0; }
int cuMemcpyDtoHAsync(void *target, void *source, size_t size) { memcpy(target, source, size); return 0; }
int cuStreamEndCapture(void *stream, void **graph) { *graph = malloc(1); return 0; }
int cuStreamQuery(void) { return getenv("FAULTY_DRIVER_QUERY") ? atoi(getenv("FAULTY_DRIVER_QUERY")) : 0; }
int cuEventElapsedTime(float *ms) { *ms = 0.25f; return 0; }

int cuDevicePrimaryCtxRetain(void **context) {
    if (getenv("FAULTY_DRIVER_FULL")) return OUT_OF_MEMORY;
    *context = malloc(1);
    return 0;
}

int cuGetProcAddress_v2(const char *name, void **function, int wanted_version) {
    const char *lacks = getenv("FAULTY_DRIVER_LACKS");
    *function = NULL;
    if (wanted_version > version()) return INVALID_VALUE;
    if (lacks && strcmp(name, lacks) == 0) return NOT_FOUND;
    *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    return *function ? 0 : NOT_FOUND;
}
