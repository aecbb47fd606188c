#include "analyses/explain/attributor.hpp"

#include <bit>

#include "analyses/explain/network_attributor.hpp"
#include "analyses/explain/view_attributor.hpp"
#include "core/text.hpp"
#include "trees/forest_shapley.hpp"
#include "trees/tree_shap.hpp"

namespace pansurv {
namespace {

class LinearAttributor : public Attributor {
 public:
  LinearAttributor(const Matrix<float>& weights, const Setting& setting)
      : references_(&setting.references),
        mean_(setting.references.colwise().mean()),
        terms_(weights.rows()),
        weights_(setting.references.cols(), std::ssize(setting.outputs)) {
    for (Index t = 0; t < terms_; ++t) {
      for (Index k = 0; k < weights_.cols(); ++k) {
        const float weight = weights(t, setting.outputs[k]);
        weights_(t, k) = std::isnan(weight) ? 0 : weight;
      }
    }
    Index factor = terms_;
    for (const Index term : setting.products) {
      weights_.row(factor++) = weights_.row(term);
      weights_.row(factor++) = weights_.row(term);
      weights_.row(term).setZero();
    }
  }

  void attribute(const Contrast& contrast, Matrix<float>& found) override {
    const double* person = contrast.person;
    const double share = 1 / static_cast<double>(contrast.references.size());
    Vector<double> steps = Vector<double>::Map(person, mean_.size());
    if (std::ssize(contrast.references) == references_->rows()) {
      steps -= mean_;
    } else {
      for (const Index r : contrast.references) steps -= share * references_->row(r).transpose();
    }
    // The Shapley value of one factor is its own step times the middle of the other's.
    for (Index a = terms_; a < steps.size(); a += 2) {
      steps[a] = steps[a + 1] = 0;
      for (const Index r : contrast.references) {
        const double* other = references_->row(r).data();
        steps[a] += share * (person[a] - other[a]) * (person[a + 1] + other[a + 1]) / 2;
        steps[a + 1] += share * (person[a + 1] - other[a + 1]) * (person[a] + other[a]) / 2;
      }
    }
    if (contrast.mix != nullptr) apply_mix(weights_, *contrast.mix, found);
    found = Vector<float>(steps.cast<float>()).asDiagonal() * (contrast.mix != nullptr ? found : weights_);
  }

 private:
  const Matrix<double>* references_;
  Vector<double> mean_;
  Index terms_;
  Matrix<float> weights_;
};

class TreeAttributor : public Attributor {
 public:
  TreeAttributor(TreeForm form, const Setting& setting) : person_(setting.references.cols()) {
    const Matrix<float> references = setting.references.unaryExpr(&as_tree_value);
    for (const Index k : setting.outputs)
      ensembles_.emplace_back(std::move(form.ensembles[k]), references.data(), references.rows(),
                              references.cols());
    for (TreeEnsemble& trees : form.factors)
      factors_.emplace_back(std::move(trees), references.data(), references.rows(), references.cols());
    if (!factors_.empty()) loadings_ = form.loadings(Eigen::seqN(0, form.loadings.rows()), setting.outputs);
  }

  void attribute(const Contrast& contrast, Matrix<float>& found) override {
    person_ = Vector<double>::Map(contrast.person, person_.size()).unaryExpr(&as_tree_value);
    attribute_then_mix(contrast.mix, found, [&](Matrix<float>& unmixed) {
      Matrix<float> of_factors = Matrix<float>::Zero(person_.size(), std::ssize(factors_));
#pragma omp parallel for schedule(dynamic)
      for (Index q = 0; q < of_factors.cols(); ++q)
        add_column(factors_[q], contrast.references, of_factors, q);
      unmixed.setZero(person_.size(), std::ssize(ensembles_));
      if (!factors_.empty()) multiply_into(factor(of_factors), factor(loadings_), unmixed);
#pragma omp parallel for schedule(dynamic)
      for (Index k = 0; k < unmixed.cols(); ++k) {
        if (contrast.mix == nullptr || !contrast.mix->row(k).isZero(0))
          add_column(ensembles_[k], contrast.references, unmixed, k);
      }
    });
  }

 private:
  void add_column(const TreeShap& shap, std::span<const Index> references, Matrix<float>& sums,
                  Index column) const {
    std::vector<float> values(shap.features().size());
    shap.add(person_.data(), references, values.data());
    for (std::size_t j = 0; j < values.size(); ++j) sums(shap.features()[j], column) += values[j];
  }

  Vector<float> person_;
  std::vector<TreeShap> ensembles_, factors_;
  Matrix<float> loadings_;
};

class ForestAttributor : public Attributor {
 public:
  ForestAttributor(TreeForm form, const Setting& setting)
      : shapley_(forests_of(form, setting.outputs), form.link, setting.references.unaryExpr(&as_tree_value)),
        person_(setting.references.cols()) {}

  void attribute(const Contrast& contrast, Matrix<float>& found) override {
    std::transform(contrast.person, contrast.person + person_.size(), person_.begin(), as_tree_value);
    attribute_then_mix(contrast.mix, found, [&](Matrix<float>& unmixed) {
      unmixed.setZero(std::ssize(person_), shapley_.forests());
#pragma omp parallel for schedule(dynamic)
      for (Index k = 0; k < unmixed.cols(); ++k) {
        if (contrast.mix == nullptr || !contrast.mix->row(k).isZero(0))
          shapley_.add(k, person_, contrast.references, &unmixed(0, k), unmixed.cols());
      }
    });
  }

 private:
  static std::vector<TreeEnsemble> forests_of(TreeForm& form, const std::vector<Index>& outputs) {
    std::vector<TreeEnsemble> forests;
    forests.reserve(outputs.size());
    for (const Index k : outputs) forests.push_back(std::move(form.ensembles[k]));
    return forests;
  }

  ForestShapley shapley_;
  std::vector<float> person_;
};

/// Shapley values by their definition: it scores every mixture of the person's terms and a reference's.
class FormulaAttributor : public Attributor {
 public:
  FormulaAttributor(Scorer& scorer, FormulaForm form, const Setting& setting)
      : scorer_(&scorer),
        terms_(std::move(form.terms)),
        references_(&setting.references),
        outputs_(&setting.outputs),
        mixtures_(Matrix<double>::Zero(Scorer::block_rows, setting.references.cols())) {}

  void attribute(const Contrast& contrast, Matrix<float>& found) override {
    Matrix<double> sums = Matrix<double>::Zero(mixtures_.cols(), std::ssize(*outputs_));
    for (const Index r : contrast.references) add_values(contrast.person, references_->row(r).data(), sums);
    sums /= static_cast<double>(contrast.references.size());
    attribute_then_mix(contrast.mix, found, [&](Matrix<float>& unmixed) { unmixed = sums.cast<float>(); });
  }

 private:
  void add_values(const double* person, const double* reference, Matrix<double>& sums) {
    std::vector<Index> differing;
    for (const Index j : terms_) {
      if (person[j] != reference[j] && !(std::isnan(person[j]) && std::isnan(reference[j])))
        differing.push_back(j);
    }
    const Index count = std::ssize(differing);
    // Of a term that joins a coalition of each size.
    std::vector<double> weights{1 / static_cast<double>(std::max<Index>(1, count))};
    for (Index size = 1; size < count; ++size) weights.push_back(weights.back() * size / (count - size));

    for_blocks(Index{1} << count, Scorer::block_rows, [&](Range block) {
      for (Index i = 0; i < block.size(); ++i) {
        for (const Index j : terms_) mixtures_(i, j) = reference[j];
        for (Index d = 0; d < count; ++d) {
          if (((block.begin + i) >> d & 1) != 0) mixtures_(i, differing[d]) = person[differing[d]];
        }
      }
      scorer_->score(mixtures_, scores_);
      for (Index i = 0; i < block.size(); ++i) {
        const int size = std::popcount(static_cast<std::size_t>(block.begin + i));
        for (Index d = 0; d < count; ++d) {
          const double weight = ((block.begin + i) >> d & 1) != 0 ? weights[size - 1] : -weights[size];
          for (Index k = 0; k < sums.cols(); ++k)
            sums(differing[d], k) += weight * scores_(i, (*outputs_)[k]);
        }
      }
    });
  }

  Scorer* scorer_;
  std::vector<Index> terms_;
  const Matrix<double>* references_;
  const std::vector<Index>* outputs_;
  Matrix<double> mixtures_;
  Matrix<double> scores_;
};

class BlendAttributor : public Attributor {
 public:
  BlendAttributor(const BlendForm& form, const Setting& setting)
      : weights_(form.weights(Eigen::seqN(0, form.weights.rows()), setting.outputs)),
        inputs_(setting.references.cols()) {
    for (Scorer* member : form.members) members_.push_back(Attributor::make(*member, setting));
  }

  void attribute(const Contrast& contrast, Matrix<float>& found) override {
    found.setZero(inputs_, contrast.mix != nullptr ? contrast.mix->cols() : weights_.cols());
    for (Index m = 0; m < weights_.rows(); ++m) {
      if (contrast.mix == nullptr) {
        members_[m]->attribute(contrast, of_member_);
        found.array() += of_member_.array().rowwise() * weights_.row(m).array();
      } else {
        // A member's work shrinks with the mix's columns, so the weights go into the mix.
        mix_ = weights_.row(m).asDiagonal() * *contrast.mix;
        members_[m]->attribute({contrast.person, contrast.references, &mix_}, of_member_);
        found += of_member_;
      }
    }
  }

 private:
  Matrix<float> weights_;
  Index inputs_;
  std::vector<std::unique_ptr<Attributor>> members_;
  Matrix<float> of_member_, mix_;
};

}  // namespace

std::unique_ptr<Attributor> Attributor::make(Scorer& scorer, const Setting& setting) {
  ScoreForm form = scorer.form();
  if (const auto* linear = std::get_if<LinearForm>(&form.kind))
    return std::make_unique<LinearAttributor>(linear->weights, setting);
  if (auto* trees = std::get_if<TreeForm>(&form.kind)) {
    if (trees->link != nullptr) return std::make_unique<ForestAttributor>(std::move(*trees), setting);
    return std::make_unique<TreeAttributor>(std::move(*trees), setting);
  }
  if (auto* networks = std::get_if<NetworkForm>(&form.kind))
    return network_attributor(std::move(*networks), setting);
  if (const auto* blend = std::get_if<BlendForm>(&form.kind))
    return std::make_unique<BlendAttributor>(*blend, setting);
  if (const auto* view = std::get_if<ViewForm>(&form.kind)) return view_attributor(*view, setting);
  return std::make_unique<FormulaAttributor>(scorer, std::get<FormulaForm>(form.kind), setting);
}

std::string method_of(const ScoreForm& form) {
  if (const auto* trees = std::get_if<TreeForm>(&form.kind))
    return trees->link != nullptr ? "sampled Shapley values" : "TreeSHAP";
  if (const auto* blend = std::get_if<BlendForm>(&form.kind)) {
    std::vector<std::string> methods;
    for (const Scorer* member : blend->members) {
      const std::string method = method_of(member->form());
      if (std::ranges::count(methods, method) == 0) methods.push_back(method);
    }
    return joined(methods, " + ");
  }
  if (const auto* view = std::get_if<ViewForm>(&form.kind)) return method_of(view->member->form());
  return std::holds_alternative<NetworkForm>(form.kind) ? "integrated gradients" : "exact Shapley values";
}

void multiply_into(const Factor& left, const Factor& right, Matrix<float>& product) {
  product.resize(left.rows, right.columns);
  multiply(left, right, product.data());
}

void apply_mix(const Matrix<float>& values, const Matrix<float>& mix, Matrix<float>& mixed) {
  // A scalar product costs as much as about this many in a dense kernel.
  constexpr Index dense_advantage = 40;
  if (dense_advantage * (mix.array() != 0).count() > mix.size())
    return multiply_into(factor(values), factor(mix), mixed);
  std::vector<std::array<Index, 2>> cells;
  std::vector<float> weights;
  for (Index cell = 0; cell < mix.size(); ++cell) {
    if (mix.data()[cell] == 0) continue;
    cells.push_back({cell / mix.cols(), cell % mix.cols()});
    weights.push_back(mix.data()[cell]);
  }
  mixed.setZero(values.rows(), mix.cols());
  for (Index i = 0; i < values.rows(); ++i) {
    for (std::size_t c = 0; c < cells.size(); ++c)
      mixed(i, cells[c][1]) += weights[c] * values(i, cells[c][0]);
  }
}

}  // namespace pansurv
