// Runs the kernels of `opencl.cl`, which are in SOURCE, on the device called DEVICE.
#define CL_TARGET_OPENCL_VERSION 300
#include "peer.h"
#include <CL/cl.h>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

static void check(cl_int code) {
    if (code == CL_SUCCESS) return;
    fprintf(stderr, "the OpenCL peer failed with error %d\n", code);
    exit(1);
}

template <class Make, class... Arguments> static auto make(Make create, Arguments... arguments) {
    cl_int code;
    auto object = create(arguments..., &code);
    check(code);
    return object;
}

static cl_device_id find_device() {
    cl_platform_id platforms[16] = {};
    check(clGetPlatformIDs(16, platforms, nullptr));
    for (cl_platform_id platform : platforms) {
        cl_device_id devices[16] = {};
        if (platform) clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 16, devices, nullptr);
        for (cl_device_id device : devices) {
            char name[256] = "";
            if (device) clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, nullptr);
            if (strstr(name, DEVICE)) return device;
        }
    }
    return nullptr;
}

static cl_device_id device = find_device();
static cl_context context = make(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
static cl_command_queue queue = make(clCreateCommandQueueWithProperties, context, device, nullptr);

static cl_kernel find_kernel(const char* name) {
    static cl_program program = [] {
        const char* source = SOURCE;
        cl_program program = make(clCreateProgramWithSource, context, 1, &source, nullptr);
        check(clBuildProgram(program, 0, nullptr, "-cl-std=CL3.0", nullptr, nullptr));
        return program;
    }();
    return make(clCreateKernel, program, name);
}

void* peer_allocate(size_t bytes) { return make(clCreateBuffer, context, CL_MEM_READ_WRITE, bytes, nullptr); }
void peer_wait() { check(clFinish(queue)); }
void peer_free(void* memory) { check(clReleaseMemObject(cl_mem(memory))); }
void peer_upload(void* to, const void* from, size_t bytes) {
    check(clEnqueueWriteBuffer(queue, cl_mem(to), CL_TRUE, 0, bytes, from, 0, nullptr, nullptr));
}
void peer_download(void* to, const void* from, size_t bytes) {
    check(clEnqueueReadBuffer(queue, cl_mem(from), CL_TRUE, 0, bytes, to, 0, nullptr, nullptr));
}

// Fastest first. With no local size, the driver chooses.
struct Range {
    cl_uint rank;
    std::array<size_t, 2> global, local;
};

constexpr size_t GROUP = 256, TILE = 16;

static size_t round_up(size_t items, size_t size) { return (items + size - 1) / size * size; }
static Range items(size_t count) { return {1, {count}, {}}; }
static Range items(size_t rows, size_t columns) { return {2, {columns, rows}, {}}; }
static Range groups_for(size_t items) { return {1, {round_up(items, GROUP)}, {GROUP}}; }
static Range tiles_for(size_t rows, size_t columns) { return {2, {round_up(columns, TILE), round_up(rows, TILE)}, {TILE, TILE}}; }

// The kernel takes `values`, and then the first `count` of `arrays`.
template <class... Values> static void launch(cl_kernel kernel, void* const* arrays, int count, Range range, Values... values) {
    cl_uint index = 0;
    (check(clSetKernelArg(kernel, index++, sizeof values, &values)), ...);
    for (int array = 0; array < count; array++) check(clSetKernelArg(kernel, index++, sizeof(cl_mem), &arrays[array]));
    const size_t* local = range.local[0] ? range.local.data() : nullptr;
    check(clEnqueueNDRangeKernel(queue, kernel, range.rank, nullptr, range.global.data(), local, 0, nullptr, nullptr));
}

#define KERNEL(name, ...)                             \
    PEER_KERNEL(name) {                               \
        static cl_kernel kernel = find_kernel(#name); \
        launch(kernel, arrays, __VA_ARGS__);          \
    }

KERNEL(empty, 1, Range{1, {1}, {}})
KERNEL(saxpy, 2, items(dims[0]), 0.5f)
KERNEL(black_scholes, 5, items(dims[0]))
KERNEL(reduce, 2, groups_for(dims[0]), dims[0])
KERNEL(sgemm, 3, tiles_for(dims[0], dims[0]), dims[0])
KERNEL(nbody, 2, items(dims[0]), dims[0])
KERNEL(mandelbrot, 1, items(dims[0], dims[1]), dims[1], 3.0f / dims[1])
KERNEL(stencil, 2, items(dims[0], dims[1]), dims[0], dims[1])
KERNEL(transpose, 2, tiles_for(dims[1], dims[0]), dims[0], dims[1])
KERNEL(histogram, 2, groups_for((dims[0] + 63) / 64), dims[0])
KERNEL(scan, 2, groups_for(dims[0]), dims[0])
KERNEL(spmv, 5, items(dims[0]))
KERNEL(hash, 2, items(dims[0]), 0x13198a2eu, 0x03707344u)
KERNEL(softmax, 2, groups_for(dims[0] * GROUP), dims[1])
KERNEL(blur, 3, items(dims[0], dims[1]), int(dims[0]), int(dims[1]))
KERNEL(search, 3, items(dims[0]), int(dims[1]))
KERNEL(sort, 2, groups_for(dims[0]), dims[0])
