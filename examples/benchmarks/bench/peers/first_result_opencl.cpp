// Follows `opencl.cpp`, and prints the result of one kernel.
#include <vector>

int main() {
    size_t n = 1000, bytes = n * sizeof(float);
    std::vector<float> values(n, 1.0f);
    void* arrays[] = {peer_allocate(bytes), peer_allocate(bytes)};
    for (void* array : arrays) peer_upload(array, values.data(), bytes);
    launch(find_kernel("saxpy"), arrays, 2, items(n), 2.0f);
    peer_download(values.data(), arrays[1], bytes);
    printf("%g\n", values.back());
}
