// The libtorch calls of the GPU path that tch does not bind. None needs a CUDA header or library
// at build time, so one binary runs with and without a GPU.

#include <ATen/Context.h>
#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <c10/util/ScopeExit.h>
#include <dlfcn.h>

#include <cstring>

#include "status.h"

namespace {

std::vector<at::Tensor> collect_tensors(const at::Tensor* const* tensors, size_t count) {
  std::vector<at::Tensor> list;
  for (size_t index = 0; index < count; index++) list.push_back(*tensors[index]);
  return list;
}

// libtorch_cuda is loaded at run time, so at::cuda::CUDAGraph is reached by its symbols. They are
// those of the one libtorch version that the build accepts.
template <typename Function>
Function* find_symbol(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  TORCH_CHECK(address, "libtorch_cuda has no symbol ", name);
  return reinterpret_cast<Function*>(address);
}

using PoolId = std::pair<unsigned long long, unsigned long long>;

struct Graph {
  Graph() { find_symbol<void(void*, bool)>("_ZN2at4cuda9CUDAGraphC1Eb")(storage, false); }
  ~Graph() { catch_exception([&] { call_method("_ZN2at4cuda9CUDAGraphD1Ev"); }); }
  void call_method(const char* name) { find_symbol<void(void*)>(name)(storage); }

  // Several times sizeof(at::cuda::CUDAGraph).
  alignas(std::max_align_t) std::byte storage[1024];
  std::optional<c10::Stream> previous_stream;
};

}  // namespace

extern "C" {

const char* erc_allow_tf32(bool is_allowed) {
  return catch_exception([&] {
    at::globalContext().setAllowTF32CuDNN(is_allowed);
    at::globalContext().setAllowTF32CuBLAS(is_allowed);
  });
}

const char* erc_copy_from_host(const at::Tensor* target, const void* bytes, size_t count) {
  return catch_exception([&] {
    // libtorch keeps a pinned block out of use until the copy from it has finished.
    auto source = at::empty(count, at::dtype(at::kByte).pinned_memory(target->is_cuda()));
    if (count > 0) std::memcpy(source.data_ptr(), bytes, count);
    target->copy_(source, /*non_blocking=*/true);
  });
}

const char* erc_copy_to_host(const at::Tensor* source, float* values) {
  return catch_exception([&] { at::from_blob(values, source->sizes(), at::kFloat).copy_(source->detach()); });
}

// A negative `radius` means no local window.
const char* erc_attend_packed(at::Tensor* output, const at::Tensor* const* inputs, int64_t max_length,
                              double dropout, double scale, bool is_flash, bool is_causal, int64_t radius) {
  return catch_exception([&] {
    auto &q = *inputs[0], &k = *inputs[1], &v = *inputs[2], &query_offsets = *inputs[3], &key_offsets = *inputs[4];
    if (is_flash) {
      auto window = radius < 0 ? std::nullopt : std::optional<int64_t>(radius);
      *output = std::get<0>(at::_flash_attention_forward(q, k, v, query_offsets, key_offsets, max_length,
                                                         max_length, dropout, is_causal, false, scale, window, window));
    } else {
      TORCH_CHECK(radius < 0, "only flash attention has a local window");
      // The mask type 1 is causal.
      *output = std::get<0>(at::_efficient_attention_forward(q.unsqueeze(0), k.unsqueeze(0),
                                                             v.unsqueeze(0), std::nullopt, query_offsets,
                                                             key_offsets, max_length, max_length, dropout,
                                                             is_causal ? 1 : 0, false, scale)).squeeze(0);
    }
  });
}

const char* erc_copy_each(const at::Tensor* const* targets, const at::Tensor* const* sources, size_t count) {
  return catch_exception([&] { at::_foreach_copy_(collect_tensors(targets, count), collect_tensors(sources, count)); });
}

const char* erc_compute_norms(at::Tensor* output, const at::Tensor* const* tensors, size_t count) {
  return catch_exception([&] { *output = at::stack(at::_foreach_norm(collect_tensors(tensors, count))); });
}

// `lists` holds `count` weights, then as many gradients, means and mean squares.
const char* erc_apply_adamw(const at::Tensor* const* lists, size_t count, const at::Tensor* step,
                            const at::Tensor* rate, const at::Tensor* divisor, double beta1, double beta2,
                            double decay, double epsilon) {
  return catch_exception([&] {
    auto get_list = [&](size_t index) { return collect_tensors(lists + index * count, count); };
    at::_fused_adamw_(get_list(0), get_list(1), get_list(2), get_list(3), {}, std::vector(count, *step), *rate,
                      beta1, beta2, decay, epsilon, false, false,
                      divisor ? std::optional(*divisor) : std::nullopt);
  });
}

// `pool` is two zeros at first, and then names the memory pool that the graphs share.
const char* erc_begin_capture(Graph** output, PoolId* pool, int device_index) {
  return catch_exception([&] {
    if (*pool == PoolId()) *pool = find_symbol<PoolId()>("_ZN2at4cuda17graph_pool_handleEv")();
    c10::impl::VirtualGuardImpl cuda(c10::kCUDA);
    // The default stream cannot be captured, and graphs reuse a pool's blocks only on one stream.
    thread_local std::unordered_map<int, c10::Stream> streams;
    auto stream = streams.emplace(device_index, cuda.getNewStream(c10::Device(c10::kCUDA, device_index), 0)).first->second;
    auto graph = std::make_unique<Graph>();
    graph->previous_stream = cuda.exchangeStream(stream);
    constexpr int kThreadLocalMode = 1;
    auto restore_stream = c10::make_scope_exit([&] { cuda.exchangeStream(*graph->previous_stream); });
    find_symbol<void(void*, PoolId, int)>("_ZN2at4cuda9CUDAGraph13capture_beginESt4pairIyyE21cudaStreamCaptureMode")(
        graph->storage, *pool, kThreadLocalMode);
    restore_stream.release();
    *output = graph.release();
  });
}

const char* erc_end_capture(Graph* graph) {
  auto error = catch_exception([&] { graph->call_method("_ZN2at4cuda9CUDAGraph11capture_endEv"); });
  auto stream_error = catch_exception([&] { c10::impl::VirtualGuardImpl(c10::kCUDA).exchangeStream(*graph->previous_stream); });
  return stream_error ? stream_error : error;
}

const char* erc_replay_graph(Graph* graph) {
  return catch_exception([&] { graph->call_method("_ZN2at4cuda9CUDAGraph6replayEv"); });
}

void erc_free_graph(Graph* graph) { delete graph; }
}
