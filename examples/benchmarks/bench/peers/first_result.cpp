// The least that a SYCL program does to get a kernel's result.
#include <sycl/sycl.hpp>
#include <vector>

int main() {
    sycl::queue queue(sycl::cpu_selector_v, sycl::property::queue::in_order());
    std::vector<float> host(1000, 1.0f);
    float *x = sycl::malloc_device<float>(1000, queue), *y = sycl::malloc_device<float>(1000, queue);
    queue.copy(host.data(), x, 1000);
    queue.copy(host.data(), y, 1000);
    queue.parallel_for(sycl::range(1000), [=](sycl::id<1> i) { y[i] += 2.0f * x[i]; });
    queue.copy(y, host.data(), 1000).wait();
    // The line on which the clock stops.
    printf("%g\n", host[999]);
    fflush(stdout);
}
