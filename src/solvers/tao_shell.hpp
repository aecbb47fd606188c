#pragma once

#include <functional>
#include <memory>

#include "core/arrays.hpp"
#include "parallel/communicator.hpp"

namespace pansurv {

/// Runs an algorithm of ours as a PETSc TAO solver, since TAO has none for the L2,1 penalty. TAO then owns
/// the vectors, the convergence test and the reporting: -tao_monitor, -tao_view, -tao_gatol and -log_view all
/// work. A vector is a row-major matrix whose rows are split over the ranks. An algorithm that keeps its own
/// vectors has no rows and no objective. Every member is collective.
class TaoShell {
 public:
  using Objective = std::function<double(const Matrix<double>& point, Matrix<double>& gradient)>;

  TaoShell(const Communicator& comm, Index local_rows, Index columns, double tolerance, Objective objective);
  ~TaoShell();
  TaoShell(const TaoShell&) = delete;
  TaoShell& operator=(const TaoShell&) = delete;

  /// Runs `algorithm` inside TaoSolve, and says whether TAO saw it converge.
  bool solve(const std::function<void()>& algorithm);

  /// For the algorithm: the objective and its gradient at a point, which becomes TAO's solution.
  double evaluate(const Matrix<double>& point, Matrix<double>& gradient);
  /// For the algorithm: reports an iteration to TAO's monitors and convergence test, and says whether to go
  /// on.
  bool report(double objective, double residual);
  double tolerance() const;

 private:
  struct Petsc;
  std::unique_ptr<Petsc> petsc_;
};

}  // namespace pansurv
