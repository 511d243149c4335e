// Stands in for the OpenCL loader, and passes each call on to the real one at the path LOADER.
// Its devices do not promise to round division correctly, and refuse to be asked to.
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

// Every argument and result in OpenCL is an integer or a pointer, and no call here has over nine.
typedef uintptr_t Word;
typedef Word Call(Word, Word, Word, Word, Word, Word, Word, Word, Word);
#define DEFINE(name) Word cl##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i)
#define REAL(name) ((Call*)dlsym(loader, "cl" #name))(a, b, c, d, e, f, g, h, i)

static void* loader;

__attribute__((constructor)) static void open_loader(void) { loader = dlopen(LOADER, RTLD_NOW | RTLD_LOCAL); }

DEFINE(GetDeviceInfo) {
    enum { VENDOR_ID = 0x1001, F32_FEATURES = 0x101b, EXACT_DIVISION_AND_ROOT = 1 << 7 };
    Word code = REAL(GetDeviceInfo);
    if (d && (uint32_t)b == F32_FEATURES) *(uint64_t*)d &= ~EXACT_DIVISION_AND_ROOT;
    // aptus knows that Intel's driver for CPUs can do more than it says.
    if (d && (uint32_t)b == VENDOR_ID) *(uint32_t*)d = 0;
    return code;
}

DEFINE(BuildProgram) {
    enum { INVALID_BUILD_OPTIONS = -43 };
    return d && strstr((const char*)d, "correctly-rounded") ? (Word)INVALID_BUILD_OPTIONS : REAL(BuildProgram);
}

#define PASS(name) DEFINE(name) { return REAL(name); }
PASS(CreateBuffer) PASS(CreateCommandQueueWithProperties) PASS(CreateContext) PASS(CreateKernel)
PASS(CreateProgramWithBinary) PASS(CreateProgramWithIL) PASS(EnqueueBarrierWithWaitList) PASS(EnqueueCopyBuffer)
PASS(EnqueueFillBuffer) PASS(EnqueueNDRangeKernel) PASS(EnqueueReadBuffer) PASS(EnqueueWriteBuffer) PASS(Finish)
PASS(Flush) PASS(GetDeviceIDs) PASS(GetEventProfilingInfo) PASS(GetKernelWorkGroupInfo) PASS(GetPlatformIDs)
PASS(GetPlatformInfo) PASS(GetProgramBuildInfo) PASS(GetProgramInfo) PASS(ReleaseCommandQueue) PASS(ReleaseEvent)
PASS(ReleaseKernel) PASS(ReleaseMemObject) PASS(ReleaseProgram) PASS(SVMAlloc) PASS(SetKernelArg)
