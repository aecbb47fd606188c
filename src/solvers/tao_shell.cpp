#include "solvers/tao_shell.hpp"

#include <petsctao.h>

#include <exception>
#include <utility>

#include "core/error.hpp"

namespace pansurv {
namespace {

static_assert(std::is_same_v<PetscScalar, double>, "pansurv needs a real, double-precision PETSc");

void check_petsc(PetscErrorCode code) {
  if (code != 0) fail("PETSc failed with error code {}", static_cast<int>(code));
}

void copy_to_vector(const Matrix<double>& values, Vec vector) {
  PetscScalar* array = nullptr;
  check_petsc(VecGetArray(vector, &array));
  std::copy_n(values.data(), values.size(), array);
  check_petsc(VecRestoreArray(vector, &array));
}

Matrix<double> copy_of_vector(Vec vector, Index rows, Index columns) {
  const PetscScalar* array = nullptr;
  check_petsc(VecGetArrayRead(vector, &array));
  Matrix<double> values = Matrix<double>::Map(array, rows, columns);
  check_petsc(VecRestoreArrayRead(vector, &array));
  return values;
}

}  // namespace

struct TaoShell::Petsc {
  /// Exceptions must not pass through PETSc's C frames, so they wait here.
  template <class Work>
  PetscErrorCode guarded(const Work& work) {
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
    return static_cast<PetscErrorCode>(0);
  }
  void rethrow() {
    if (thrown) std::rethrow_exception(std::exchange(thrown, nullptr));
  }

  static PetscErrorCode call_objective(Tao /*tao*/, Vec point, PetscReal* value, Vec slope, void* context) {
    auto& self = *static_cast<Petsc*>(context);
    return self.guarded([&] {
      Matrix<double> gradient;
      *value = self.objective(copy_of_vector(point, self.rows, self.columns), gradient);
      copy_to_vector(gradient, slope);
    });
  }

  static PetscErrorCode call_algorithm(Tao tao) {
    Petsc* self = nullptr;
    TaoShellGetContext(tao, static_cast<void*>(&self));
    // TAOSHELL calls the solve converged before it starts.
    TaoSetConvergedReason(tao, TAO_CONTINUE_ITERATING);
    self->iteration = 0;
    return self->guarded(self->algorithm);
  }

  Index rows = 0;
  Index columns = 0;
  Objective objective;
  std::function<void()> algorithm;
  std::exception_ptr thrown;
  PetscInt iteration = 0;
  Tao tao = nullptr;
  Vec solution = nullptr;
  Vec gradient = nullptr;
};

TaoShell::TaoShell(const Communicator& comm, Index local_rows, Index columns, double tolerance,
                   Objective objective)
    : petsc_(std::make_unique<Petsc>()) {
  // The end of a path over diseases with a handful of cases can take several hundred.
  constexpr PetscInt most_iterations = 3000;
  Petsc& p = *petsc_;
  p.rows = local_rows;
  p.columns = columns;
  p.objective = std::move(objective);
  check_petsc(
      VecCreateMPI(comm.handle(), static_cast<PetscInt>(local_rows * columns), PETSC_DETERMINE, &p.solution));
  check_petsc(VecDuplicate(p.solution, &p.gradient));
  check_petsc(TaoCreate(comm.handle(), &p.tao));
  check_petsc(TaoSetType(p.tao, TAOSHELL));
  check_petsc(PetscObjectSetName(reinterpret_cast<PetscObject>(p.tao), "L2,1 proximal Newton"));
  check_petsc(TaoShellSetContext(p.tao, &p));
  check_petsc(TaoShellSetSolve(p.tao, Petsc::call_algorithm));
  check_petsc(TaoSetSolution(p.tao, p.solution));
  check_petsc(TaoSetObjectiveAndGradient(p.tao, p.gradient, Petsc::call_objective, &p));
  check_petsc(TaoSetTolerances(p.tao, tolerance, 0, 0));
  check_petsc(TaoSetMaximumIterations(p.tao, most_iterations));
  check_petsc(TaoSetFromOptions(p.tao));
}

TaoShell::~TaoShell() {
  TaoDestroy(&petsc_->tao);
  VecDestroy(&petsc_->gradient);
  VecDestroy(&petsc_->solution);
}

bool TaoShell::solve(const std::function<void()>& algorithm) {
  petsc_->algorithm = algorithm;
  check_petsc(TaoSolve(petsc_->tao));
  petsc_->rethrow();
  TaoConvergedReason reason = TAO_CONTINUE_ITERATING;
  check_petsc(TaoGetConvergedReason(petsc_->tao, &reason));
  return reason > 0;
}

double TaoShell::evaluate(const Matrix<double>& point, Matrix<double>& gradient) {
  Petsc& p = *petsc_;
  PetscReal value = 0;
  copy_to_vector(point, p.solution);
  check_petsc(TaoComputeObjectiveAndGradient(p.tao, p.solution, &value, p.gradient));
  p.rethrow();
  gradient = copy_of_vector(p.gradient, p.rows, p.columns);
  return value;
}

bool TaoShell::report(double objective, double residual) {
  Petsc& p = *petsc_;
  check_petsc(TaoSetIterationNumber(p.tao, p.iteration));
  check_petsc(TaoMonitor(p.tao, p.iteration++, objective, residual, 0, 1));
  check_petsc(TaoDefaultConvergenceTest(p.tao, nullptr));
  TaoConvergedReason reason = TAO_CONTINUE_ITERATING;
  check_petsc(TaoGetConvergedReason(p.tao, &reason));
  return reason == TAO_CONTINUE_ITERATING;
}

double TaoShell::tolerance() const {
  PetscReal absolute = 0;
  check_petsc(TaoGetTolerances(petsc_->tao, &absolute, nullptr, nullptr));
  return absolute;
}

}  // namespace pansurv
