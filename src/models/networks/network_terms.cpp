#include "models/networks/network_terms.hpp"

#include "models/networks/network_scorer.hpp"
#include "models/networks/sparse_terms.hpp"
#include "models/training_range.hpp"

namespace pansurv {

NetworkTerms::NetworkTerms(const FitJob& job, const Architecture& architecture, Element element) {
  TrainingRange range(job.encoder.terms());
  const auto read = [&](const Sample& sample, OfSample& own) {
    job.comm.agree(
        [&] { own.dense = Operand(element, std::ssize(sample.rows), architecture.input_width()); });
    if (architecture.sparse_features == 0) {
      return range.encode(job, sample, [&](Range block, const Matrix<double>& terms) {
        store_terms(terms, own.dense, block.begin);
      });
    }
    range.encode_split(job, sample, [&](Range block, const SplitTerms& terms) {
      store_terms(terms.dense, own.dense, block.begin);
      append_sparse_terms(terms, own.sparse);
    });
  };
  read(job.training, training);
  read(job.validation, validation);
}

}  // namespace pansurv
