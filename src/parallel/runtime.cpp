#include "parallel/runtime.hpp"

#include <hdf5.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <omp.h>
#include <petscsys.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "core/build_stamp.hpp"
#include "core/error.hpp"
#include "core/memory.hpp"
#include "parallel/communicator.hpp"
#include "parallel/petsc_options.hpp"
#include "parallel/resources.hpp"

namespace pansurv {

namespace {

/// Layers, weights and solvers' temporaries are a few megabytes each. Kept in the heap, and that on huge
/// pages, they cost no page faults when they come and go, and far fewer TLB misses. Untouched, the heap takes
/// no memory.
void prepare_heap() {
  constexpr int largest_in_heap = 32 << 20;
  std::array<void*, 12> blocks{};
  mallopt(M_MMAP_THRESHOLD, largest_in_heap);
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(blocks.size()) * largest_in_heap);
  for (void*& block : blocks) block = std::malloc(largest_in_heap / 2);
  const auto span = static_cast<char*>(blocks.back()) - static_cast<char*>(blocks.front());
  if (span > 0) prefer_huge_pages(blocks.front(), span);
  std::ranges::for_each(blocks, std::free);
}

/// Whether mpirun has put every rank on this node.
bool launched_on_one_node() {
  const char* all = std::getenv("OMPI_COMM_WORLD_SIZE");
  const char* here = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  return all != nullptr && here != nullptr && std::string_view(all) == here;
}

/// A rank takes leave of its launcher in several small TCP messages, and TCP holds the later ones back for
/// 40 ms, which is a fifth of a small study's time. MPI does not say which socket that is, but opens it
/// early.
void send_without_delay() {
  constexpr int early_descriptors = 64;
  constexpr int yes = 1;
  for (int descriptor = 3; descriptor < early_descriptors; ++descriptor)
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
}

}  // namespace

bool started_by_launcher() {
  constexpr std::array variables = {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID"};
  return std::ranges::any_of(variables, [](const char* name) { return std::getenv(name) != nullptr; }) ||
         number_in_environment("SLURM_STEP_NUM_TASKS", 1) > 1;
}

Runtime::Runtime(int& argc, char**& argv) {
  // Published files never change, and many cluster file systems refuse HDF5's locks.
  setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
  // Run without a launcher, Open MPI would start a daemon that nothing here needs.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  // All such runs would also share one temporary folder, which one may remove while another makes it.
  if (!started_by_launcher()) setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
  // One node needs only shared memory, and probing for networks is half of a small study's time.
  if (launched_on_one_node() || !started_by_launcher()) setenv("OMPI_MCA_pml", "ob1", 0);
  // A file-size limit then shows as a failed write, like a full disk.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));

  // After a failed write, HDF5's own clean-up crashes. Opened before MPI, it registers none.
  H5dont_atexit();
  H5open();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);

  // JobCounter has a thread that calls MPI. Some sites' MPI then gives up its fastest network.
  const bool threaded = std::getenv("PANSURV_NO_MPI_THREADS") == nullptr;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
  Communicator::world();
  Communicator::self();

  // One thread unless asked: OpenMP's default, every core for every rank, would oversubscribe the node.
  const double granted =
      std::min<double>(number_in_environment("SLURM_CPUS_PER_TASK", 1), omp_get_num_procs());
  const int threads = static_cast<int>(std::max(1.0, number_in_environment("OMP_NUM_THREADS", granted)));
  PetscOptionsSetValue(nullptr, "-no_signal_handler", nullptr);
  PetscOptionsSetValue(nullptr, "-options_left", "0");
  PetscInitialize(&argc, &argv, nullptr, nullptr);
  petsc_options();
  omp_set_num_threads(threads);
  prepare_heap();
}

Runtime::~Runtime() {
  PetscFinalize();
  send_without_delay();
  MPI_Finalize();
}

// Each rank repeats some arithmetic, and all must round alike or they would part ways.
void require_one_cpu_level(const Communicator& world) {
  const std::vector<std::string> levels = world.gather_all(std::vector<std::string>{build_stamp().cpu});
  const auto [lowest, highest] = std::ranges::minmax_element(levels);
  if (*lowest != *highest) {
    bad_input(
        "the nodes' processors differ, so some ranks run the build for {} and others that for {}; start "
        "it with PANSURV_CPU={} on every node, or ask for nodes of one kind",
        *lowest, *highest, *lowest);
  }
}

int threads_per_rank() { return omp_get_max_threads(); }

}  // namespace pansurv
