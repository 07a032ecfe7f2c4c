// What the Rust side needs from libtorch and tch does not bind: a node in the autograd graph,
// and libtorch's own threads.

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>

#include "status.h"

namespace {

using torch::autograd::variable_list;
// Fills one slot per input. False if the Rust side panicked.
using Backward = bool (*)(void* state, const at::Tensor* upstream, at::Tensor** gradients);
using Callback = void (*)(void* state);

struct RustNode : torch::autograd::Node {
  RustNode(void* state, Backward backward, Callback drop) : state(state, drop), backward(backward) {}

  variable_list apply(variable_list&& upstream) override {
    variable_list gradients(num_outputs());
    std::vector<at::Tensor*> slots;
    for (auto& gradient : gradients) slots.push_back(&gradient);
    TORCH_CHECK(backward(state.get(), &upstream[0], slots.data()), "a fused backward pass failed");
    return gradients;
  }

  std::unique_ptr<void, Callback> state;
  Backward backward;
};

}  // namespace

extern "C" {

bool erc_records_gradients() noexcept { return at::GradMode::is_enabled(); }

void erc_assign(at::Tensor* slot, const at::Tensor* value) noexcept { *slot = *value; }

const char* erc_set_backward(const at::Tensor* output, const at::Tensor* const* inputs, size_t count,
                             void* state, Backward backward, Callback drop) {
  return catch_exception([&] {
    auto node = std::make_shared<RustNode>(state, backward, drop);
    variable_list variables;
    for (size_t index = 0; index < count; index++) variables.push_back(*inputs[index]);
    node->set_next_edges(torch::autograd::collect_next_edges(variables));
    torch::autograd::set_history(*output, node);
  });
}

const char* erc_run_on_every_thread(void* state, Callback work) {
  return catch_exception([&] { at::parallel_for(0, at::get_num_threads(), 1, [&](int64_t, int64_t) { work(state); }); });
}
}
