#include "models/blend/member_view.hpp"

#include "features/bound_columns.hpp"
#include "models/score_form.hpp"
#include "models/trees/raw_terms.hpp"

namespace pansurv {
namespace {

/// The inputs of a basis as columns, from which an Encoder can be made.
class BasisColumns : public ColumnSource {
 public:
  BasisColumns(const Encoder& encoder, const TermBasis& basis)
      : encoder_(encoder.with_terms(basis.terms())),
        basis_(basis.on_its_own_terms()),
        columns_(basis.inputs()) {
    for (std::size_t j = 0; j < columns_.size(); ++j) columns_[j].name = std::to_string(j);
  }

  const std::vector<Column>& columns() const override { return columns_; }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override {
    std::vector<double> inputs(columns_.size());
    encoder_.encode(rows, [&](Range block, const Matrix<double>& terms) {
      for (Index i = 0; i < block.size(); ++i) {
        basis_.apply(terms.row(i).data(), inputs.data());
        for (const Index j : columns) *values++ = inputs[j];
      }
    });
  }

 private:
  Encoder encoder_;
  TermBasis basis_;
  std::vector<Column> columns_;
};

class ViewScorer : public Scorer {
 public:
  ViewScorer(MemberView view, std::unique_ptr<Scorer> member, Index outcomes)
      : view_(std::move(view)), member_(std::move(member)), outcomes_(outcomes) {}

  void score(const Matrix<double>& terms, Matrix<double>& scores) override {
    const bool has_all = std::ssize(view_.outcomes) == outcomes_;
    Matrix<double>& found = has_all ? scores : of_member_;
    if (view_.basis.is_identity(terms.cols())) {
      member_->score(terms, found);
    } else {
      member_->score(view_.basis.applied_to(terms), found);
    }
    if (has_all) return;
    scores.setConstant(terms.rows(), outcomes_, not_a_number);
    scores(Eigen::seqN(0, terms.rows()), view_.outcomes) = found;
  }
  void score_split(const SplitTerms& terms, Matrix<double>& scores) override {
    if (view_.is_whole(terms.layout->terms(), outcomes_)) {
      member_->score_split(terms, scores);
    } else {
      Scorer::score_split(terms, scores);
    }
  }
  ScoreForm form() const override { return {ViewForm{&view_, member_.get()}}; }

 private:
  MemberView view_;
  std::unique_ptr<Scorer> member_;
  Index outcomes_;
  Matrix<double> of_member_;
};

}  // namespace

MemberView MemberView::whole(const FitJob& job) {
  return {TermBasis::of_terms(places_in({0, job.encoder.terms()})), places_in(job.outcomes)};
}

MemberView MemberView::without_long_tails(const FitJob& job) {
  // The inputs of a basis are all dense.
  if (!job.encoder.layout().sparse.empty()) return whole(job);
  return {TermBasis::of_curves(job, 1), places_in(job.outcomes)};
}

Archive MemberView::archive() const {
  Archive stored;
  stored.insert("basis", basis.archive());
  stored.put("outcomes", outcomes);
  return stored;
}

Archive MemberView::fit_through(const FitJob& job, const std::function<Archive(const FitJob&)>& fit) const {
  const BasisColumns inputs(job.encoder, basis);
  Archive unchanged;
  unchanged.insert("columns", archive_of(inputs.columns()));
  use_raw_terms(inputs.columns(), unchanged);
  const Encoder encoder(unchanged, inputs);
  const auto narrowed = [&](Sample sample) {
    sample.follow_up = part_of(sample.follow_up, outcomes);
    return sample;
  };
  std::vector<Index> in_cohort;
  for (const Index k : outcomes) in_cohort.push_back(job.cohort_outcomes[k]);
  return fit({job.comm,
              job.label,
              job.seed,
              job.time,
              job.cohort,
              encoder,
              narrowed(job.training),
              narrowed(job.validation),
              {0, std::ssize(outcomes)},
              job.budget,
              job.checkpoint,
              job.prepared,
              in_cohort});
}

std::unique_ptr<Scorer> view_scorer(MemberView view, std::unique_ptr<Scorer> member, Index outcomes) {
  return std::make_unique<ViewScorer>(std::move(view), std::move(member), outcomes);
}

}  // namespace pansurv
