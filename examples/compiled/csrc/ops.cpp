#include <torch/extension.h>

torch::Tensor scaled_add(torch::Tensor a, torch::Tensor b, double scale) { return a + scale * b; }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("scaled_add", &scaled_add); }
