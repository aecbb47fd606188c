#include "models/linear/gpu_terms.hpp"

#include "gpu/gpu.hpp"
#include "models/linear/episode_terms.hpp"
#include "models/linear/split_design.hpp"
#include "solvers/gpu_design.hpp"

namespace pansurv {

void require_gpus_hold_terms(const FitJob& job, Index terms, bool with_validation) {
  if (gpu_in_use() == nullptr || terms < GpuDesign::fewest_features) return;
  constexpr Index widest_panel = 256;
  const Index people =
      std::ssize(job.training.rows) + (with_validation ? std::ssize(job.validation.rows) : 0);
  require_gpu_memory(job.comm, *gpu_in_use(), GpuDesign::bytes_for(people, terms, widest_panel), job.label);
}

void require_gpus_hold_design(const FitJob& job, bool with_validation) {
  if (!splits_designs(job) && episodes_of(job, job.training) == nullptr)
    require_gpus_hold_terms(job, job.encoder.terms(), with_validation);
}

}  // namespace pansurv
