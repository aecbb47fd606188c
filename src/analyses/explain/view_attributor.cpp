#include "analyses/explain/view_attributor.hpp"

#include <algorithm>

#include "models/blend/member_view.hpp"

namespace pansurv {
namespace {

class ViewAttributor : public Attributor {
 public:
  ViewAttributor(const ViewForm& form, const Setting& setting)
      : basis_(&form.view->basis),
        terms_(setting.references.cols()),
        all_outputs_(std::ssize(setting.outputs)),
        references_(basis_->applied_to(setting.references)),
        person_(basis_->inputs()) {
    const std::vector<Index>& known = form.view->outcomes;
    for (Index column = 0; column < all_outputs_; ++column) {
      const auto found = std::ranges::lower_bound(known, setting.outputs[column]);
      if (found == known.end() || *found != setting.outputs[column]) continue;
      outputs_.push_back(found - known.begin());
      columns_.push_back(column);
    }
    if (!outputs_.empty())
      member_ = Attributor::make(*form.member,
                                 {references_, outputs_, no_products_, setting.steps, setting.may_sample});
  }

  void attribute(const Contrast& contrast, Matrix<float>& found) override {
    const bool mixes = contrast.mix != nullptr;
    found.setZero(terms_, mixes ? contrast.mix->cols() : all_outputs_);
    if (!member_) return;
    basis_->apply(contrast.person, person_.data());
    if (mixes) mix_ = (*contrast.mix)(columns_, Eigen::seqN(0, found.cols()));
    member_->attribute({person_.data(), contrast.references, mixes ? &mix_ : nullptr}, of_inputs_);
    for (Index j = 0; j < of_inputs_.rows(); ++j) {
      if (of_inputs_.cols() == found.cols()) {
        found.row(basis_->term_of(j)) += of_inputs_.row(j);
      } else {
        found(basis_->term_of(j), columns_) += of_inputs_.row(j);
      }
    }
  }

 private:
  const TermBasis* basis_;
  Index terms_, all_outputs_;
  Matrix<double> references_;
  std::vector<double> person_;
  /// The member's outputs that are explained, and their places among the setting's.
  std::vector<Index> outputs_, columns_;
  std::vector<Index> no_products_;
  std::unique_ptr<Attributor> member_;
  Matrix<float> of_inputs_, mix_;
};

}  // namespace

std::unique_ptr<Attributor> view_attributor(const ViewForm& form, const Attributor::Setting& setting) {
  return std::make_unique<ViewAttributor>(form, setting);
}

}  // namespace pansurv
