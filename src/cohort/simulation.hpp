#pragma once

#include "cohort/cohort.hpp"
#include "parameters/keys.hpp"
#include "storage/provenance.hpp"

namespace pansurv {

struct SimulationOptions {
  enum class Times { days, continuous };

  Index participants = 10000;
  int features = 50;
  int diseases = 20;
  std::vector<std::string> groups{"clinical"};
  double correlation = 0.3;
  double missing = 0.05;
  int causal = 20;
  int pathways = 6;
  double nonlinear = 0.5;
  double effect = 0.7;
  double rarest = 0.002;
  double commonest = 0.1;
  double one_sex = 0.05;
  double years = 14;
  Times times = Times::days;
  bool raw_files = false;

  void declare(Keys& keys);
};

/// What simulate would write, without the work.
CohortOutline simulation_outline(const SimulationOptions& options);

/// Writes a synthetic cohort, with its true hazards under /truth. Features stream through in blocks, and the
/// result is the same on any number of ranks. Collective.
void simulate(const Communicator& comm, const SimulationOptions& options, std::uint64_t seed,
              const std::filesystem::path& path, const Provenance& provenance,
              const Fingerprint& fingerprint);

}  // namespace pansurv
