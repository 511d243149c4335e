// The least that a CUDA program does to get a kernel's result.
#include <cstdio>
#include <vector>

__global__ void saxpy(float a, const float* x, float* y) { y[threadIdx.x] += a * x[threadIdx.x]; }

int main() {
    std::vector<float> host(1000, 1.0f);
    float *x, *y;
    cudaMalloc(&x, 4000);
    cudaMalloc(&y, 4000);
    cudaMemcpy(x, host.data(), 4000, cudaMemcpyHostToDevice);
    cudaMemcpy(y, host.data(), 4000, cudaMemcpyHostToDevice);
    saxpy<<<1, 1000>>>(2.0f, x, y);
    cudaMemcpy(host.data(), y, 4000, cudaMemcpyDeviceToHost);
    // The line on which the clock stops.
    printf("%g\n", host[999]);
    fflush(stdout);
}
