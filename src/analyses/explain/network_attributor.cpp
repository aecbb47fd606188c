#include "analyses/explain/network_attributor.hpp"

#include <bit>
#include <unordered_map>

#include "analyses/explain/secant_layers.hpp"
#include "core/random.hpp"

namespace pansurv {
namespace {

/// One contrast in floats, and the working space that a model's networks share.
struct Lines {
  Matrix<float> person;  ///< [1, inputs]
  std::span<const Index> references;
  Matrix<float> steps;  ///< [references, inputs] from each to the person, over their number
  Matrix<float> values, derivatives, means, by_input, by_unit;

  /// Takes the references in blocks whose derivatives stay in the cache.
  template <class Visit>
  void in_blocks(Index rows_per_line, const Visit& visit) const {
    for_blocks(std::ssize(references), std::max<Index>(1, 512 / rows_per_line), visit);
  }
};

/// Some of the lines, drawn by the person's own values so that they are the same on any rank. Their steps are
/// shifted to add up to those of all the lines, which leaves no error in the linear part of a score.
class SampledLines {
 public:
  Lines& of(const Lines& all, Index count) {
    std::uint64_t key = 0;
    for (const float value : all.person.row(0)) key = 31 * key + std::bit_cast<std::uint32_t>(value);
    std::vector<Index> places = places_in({0, all.steps.rows()});
    Random(0, Purpose::attribution, key).shuffle(places);
    places.resize(count);
    references_.clear();
    for (const Index place : places) references_.push_back(all.references[place]);
    some_.person = all.person;
    some_.references = references_;
    some_.steps.resize(count, all.steps.cols());
    const float share = 1 / static_cast<float>(count);
    for (Index n = 0; n < count; ++n)
      some_.steps.row(n) = share * static_cast<float>(all.steps.rows()) * all.steps.row(places[n]);
    const Vector<float> shift = share * (all.steps.colwise().sum() - some_.steps.colwise().sum());
    some_.steps.rowwise() += shift.transpose();
    return some_;
  }

 private:
  std::vector<Index> references_;
  Lines some_;
};

/// Makes each column add up to its total, by changing each attribution in proportion to its size.
void complete_columns(Matrix<float>& found, const Matrix<float>& totals) {
  Eigen::ArrayXf gaps = totals.row(0), sizes = Eigen::ArrayXf::Constant(found.cols(), 1e-30F);
  for (Index j = 0; j < found.rows(); ++j) {
    gaps -= as_array(&found(j, 0), found.cols());
    sizes += as_array(&found(j, 0), found.cols()).abs();
  }
  for (Index j = 0; j < found.rows(); ++j)
    as_array(&found(j, 0), found.cols()) += as_array(&found(j, 0), found.cols()).abs() / sizes * gaps;
}

/// Layers that read the inputs. The first one's sums are linear along a line, so only its ends need a
/// product.
class InputLayers : public SecantLayers {
 public:
  InputLayers(PlainLayers layers, Index steps, const Matrix<float>& references)
      : SecantLayers(std::move(layers), steps) {
    sum_layer(first(), references, reference_sums_);
  }

  /// Leaves the outputs at each point of a block of the lines in `values`.
  void trace_block(const Lines& lines, Range block, Matrix<float>& values) {
    if (block.begin == 0) sum_layer(first(), lines.person, person_sums_);
    values.resize(block.size() * (steps() + 1), person_sums_.cols());
    for (Index row = 0; row < values.rows(); ++row) {
      const float along = static_cast<float>(row % (steps() + 1)) / static_cast<float>(steps());
      values.row(row) =
          (1 - along) * reference_sums_.row(lines.references[block.begin + row / (steps() + 1)]) +
          along * person_sums_;
    }
    trace(values);
  }

  /// Adds to [columns, inputs] what follows from the derivatives by the first layer's sums.
  void add_block(Lines& lines, Range block, const Matrix<float>& derivatives,
                 Eigen::Ref<Matrix<float>> sums) const {
    const Index columns = sums.rows();
    // The mean over the steps comes first, so that the widest product is done once for each line.
    lines.means.setZero(block.size() * columns, derivatives.cols());
    for (Index step = 0; step < block.size() * steps(); ++step)
      lines.means.middleRows(step / steps() * columns, columns) +=
          derivatives.middleRows(step * columns, columns);
    multiply_into(factor(lines.means), factor(first().weights).transposed(), lines.by_input);
    const float share = 1 / static_cast<float>(steps());
    for (Index row = 0; row < lines.by_input.rows(); ++row) {
      sums.row(row % columns).array() +=
          share * lines.by_input.row(row).array() * lines.steps.row(block.begin + row / columns).array();
    }
  }

 private:
  Matrix<float> reference_sums_;
  Matrix<float> person_sums_;
};

Index nonlinear_depth(const PlainLayers& layers) {
  Index depth = std::ssize(layers);
  while (depth > 0 && layers[depth - 1].activation == Activation::identity) --depth;
  return depth;
}

/// Multiplies `matrix` on the right. An empty matrix stands for the identity.
void append_factor(Matrix<float>& matrix, const Matrix<float>& next) {
  if (next.size() == 0) return;
  if (matrix.size() == 0) {
    matrix = next;
    return;
  }
  Matrix<float> product;
  apply_mix(matrix, next, product);
  matrix.swap(product);
}

/// One network's attributions, [inputs, the outputs that it was made for].
class OneNetwork {
 public:
  virtual ~OneNetwork() = default;
  virtual void attribute(Lines& lines, const Matrix<float>* mix, Matrix<float>& found) = 0;
};

/// Shared layers and a linear end. Derivatives are taken of the narrowest part of that end, however many
/// outcomes follow it, and one product then reaches them all.
class SharedNetwork : public OneNetwork {
 public:
  SharedNetwork(PlainLayers layers, const std::vector<Index>& outputs, const Attributor::Setting& setting,
                const Matrix<float>& references) {
    Matrix<float> kept(layers.back().weights.rows(), std::ssize(outputs));
    for (Index k = 0; k < kept.cols(); ++k) kept.col(k) = layers.back().weights.col(outputs[k]);
    layers.back().weights = std::move(kept);

    const Index depth = nonlinear_depth(layers);
    Index narrowest = depth;
    for (Index l = depth; l < std::ssize(layers) && depth > 0; ++l) {
      if (layers[l].weights.rows() < layers[narrowest].weights.rows()) narrowest = l;
    }
    for (Index l = depth; l < std::ssize(layers); ++l)
      append_factor(l < narrowest ? narrowing_ : widening_, layers[l].weights);
    layers.resize(depth);
    if (depth > 1 && setting.may_sample) {
      reference_outputs_ = run_layers(layers, references);
      for (const PlainLayer& layer : layers)
        work_per_column_ += (work_per_column_ == 0 ? 1 : setting.steps) * layer.weights.size();
    }
    // With one non-linear layer, the secant of the whole line is the integral itself.
    if (depth > 0) body_.emplace(std::move(layers), depth == 1 ? 1 : setting.steps, references);
  }

  void attribute(Lines& lines, const Matrix<float>* mix, Matrix<float>& found) override {
    if (mix != nullptr) apply_mix(widening_, *mix, mixed_);
    const Matrix<float>& widening = mix != nullptr ? mixed_ : widening_;
    if (!body_) {
      found = Vector<float>(lines.steps.colwise().sum()).asDiagonal() * widening;
      return;
    }
    if (widening.cols() > widening.rows()) {
      attribute_body(lines, narrowing_, narrow_);
      return multiply_into(factor(narrow_), factor(widening), found);
    }
    Matrix<float> end = narrowing_;
    append_factor(end, widening);
    attribute_body(lines, end, found);
  }

 private:
  /// Of the body's outputs times `end`, which is empty for the identity.
  void attribute_body(Lines& lines, const Matrix<float>& end, Matrix<float>& found) {
    // In multiplications for each person: about a hundredth of a second.
    constexpr Index most_work = 500'000'000, fewest_lines = 3;
    InputLayers& body = body_.value();
    const Index work_per_line = work_per_column_ * (end.size() > 0 ? end.cols() : body.units());
    const Index affordable = std::max(fewest_lines, most_work / std::max<Index>(1, work_per_line));
    if (affordable >= lines.steps.rows()) return attribute_through(lines, body, end, found);
    attribute_by_line(sampled_.of(lines, affordable), body, end, found);
    Matrix<float> totals = run_layers(body.layers(), lines.person);
    for (const Index r : lines.references)
      totals -= reference_outputs_.row(r) / static_cast<float>(lines.steps.rows());
    append_factor(totals, end);
    complete_columns(found, totals);
  }

  static void attribute_through(Lines& lines, InputLayers& body, const Matrix<float>& end,
                                Matrix<float>& found) {
    // For few references and columns, a pass over [inputs, units] costs more than it saves.
    constexpr Index few = 32;
    if (!body.is_single() || (end.size() > 0 && lines.steps.rows() * end.cols() <= few))
      return attribute_by_line(lines, body, end, found);
    // One product sums over all the references.
    body.trace_block(lines, {0, lines.steps.rows()}, lines.values);
    Matrix<float>& by_unit = end.size() > 0 ? lines.by_unit : found;
    multiply_into(factor(lines.steps).transposed(), factor(body.first_slopes()), by_unit);
    by_unit.array() *= body.first().weights.array();
    if (end.size() > 0) multiply_into(factor(by_unit), factor(end), found);
  }

  static void attribute_by_line(Lines& lines, InputLayers& body, const Matrix<float>& end,
                                Matrix<float>& found) {
    const Matrix<float> start = end.transpose();
    const Index columns = end.size() > 0 ? end.cols() : body.units();
    lines.by_unit.setZero(columns, lines.steps.cols());
    lines.in_blocks(body.steps() * columns, [&](Range block) {
      body.trace_block(lines, block, lines.values);
      if (end.size() > 0) {
        lines.derivatives.resize(block.size() * body.steps() * columns, start.cols());
        for (Index row = 0; row < lines.derivatives.rows(); row += columns)
          lines.derivatives.middleRows(row, columns) = start;
        body.pull(lines.derivatives, columns);
      } else {
        body.pull_outputs(lines.derivatives);
      }
      body.add_block(lines, block, lines.derivatives, lines.by_unit);
    });
    found = lines.by_unit.transpose();
  }

  std::optional<InputLayers> body_;
  Matrix<float> narrowing_, widening_;
  Matrix<float> mixed_, narrow_;
  /// Of one line through the body. It is 0, and the rest is unused, unless lines may be sampled.
  Index work_per_column_ = 0;
  Matrix<float> reference_outputs_;
  SampledLines sampled_;
};

/// A trunk, and a head for each outcome on that and on any branch of its own.
class BranchingNetwork : public OneNetwork {
 public:
  BranchingNetwork(PlainNetwork network, const std::vector<Index>& outputs, Index steps,
                   const Matrix<float>& references)
      : trunk_(or_identity(std::move(network.trunk), references.cols()), steps, references) {
    for (const Index k : outputs) {
      heads_.emplace_back(std::move(network.heads[k]), steps);
      if (!network.branches[k].empty())
        branches_.emplace_back(std::move(network.branches[k]), steps, references);
    }
  }

  void attribute(Lines& lines, const Matrix<float>* mix, Matrix<float>& found) override {
    const Index outputs = std::ssize(heads_);
    lines.by_unit.setZero(outputs, lines.steps.cols());
    lines.in_blocks(trunk_.steps() * std::min<Index>(outputs, 4), [&](Range block) {
      trunk_.trace_block(lines, block, lines.values);
      const Index steps = block.size() * trunk_.steps();
      lines.derivatives.resize(steps * outputs, trunk_.units());
      for (Index k = 0; k < outputs; ++k) {
        const Matrix<float> by_shared = add_own(lines, block, k);
        for (Index step = 0; step < steps; ++step)
          lines.derivatives.row(step * outputs + k) = by_shared.row(step);
      }
      trunk_.pull(lines.derivatives, outputs);
      trunk_.add_block(lines, block, lines.derivatives, lines.by_unit);
    });
    attribute_then_mix(mix, found, [&](Matrix<float>& unmixed) { unmixed = lines.by_unit.transpose(); });
  }

 private:
  static PlainLayers or_identity(PlainLayers layers, Index inputs) {
    if (layers.empty())
      layers.push_back({Matrix<float>::Identity(inputs, inputs), Vector<float>::Zero(inputs)});
    return layers;
  }

  /// Adds what goes through an outcome's branch, and returns its derivatives by the trunk's outputs.
  Matrix<float> add_own(Lines& lines, Range block, Index k) {
    SecantLayers& head = heads_[k];
    Matrix<float> joined(lines.values.rows(), head.first().weights.rows());
    Matrix<float> own;
    joined.leftCols(trunk_.units()) = lines.values;
    if (!branches_.empty()) {
      branches_[k].trace_block(lines, block, own);
      joined.rightCols(own.cols()) = own;
    }
    sum_layer(head.first(), joined, own);
    head.trace(own);
    own.setOnes(block.size() * head.steps(), 1);
    head.pull(own, 1);
    multiply_into(factor(own), factor(head.first().weights).transposed(), joined);
    if (!branches_.empty()) {
      own = joined.rightCols(branches_[k].units());
      branches_[k].pull(own, 1);
      branches_[k].add_block(lines, block, own, lines.by_unit.middleRows(k, 1));
    }
    return joined.leftCols(trunk_.units());
  }

  InputLayers trunk_;
  std::vector<InputLayers> branches_;
  std::vector<SecantLayers> heads_;
};

class NetworkAttributor : public Attributor {
 public:
  NetworkAttributor(NetworkForm form, const Setting& setting)
      : references_(&setting.references), outputs_(std::ssize(setting.outputs)) {
    const Matrix<float> references = setting.references.cast<float>();
    std::unordered_map<Index, Index> column_of;
    for (const Index score : setting.outputs) column_of.emplace(score, column_of.size());
    for (NetworkForm::Member& member : form.members) {
      std::vector<Index> own;
      std::vector<Index> columns;
      for (Index j = 0; j < std::ssize(member.scores); ++j) {
        if (!column_of.contains(member.scores[j])) continue;
        own.push_back(j);
        columns.push_back(column_of[member.scores[j]]);
      }
      if (own.empty()) continue;
      columns_.push_back(std::move(columns));
      if (member.network.heads.empty()) {
        networks_.push_back(
            std::make_unique<SharedNetwork>(std::move(member.network.trunk), own, setting, references));
      } else {
        networks_.push_back(
            std::make_unique<BranchingNetwork>(std::move(member.network), own, setting.steps, references));
      }
    }
  }

  void attribute(const Contrast& contrast, Matrix<float>& found) override {
    const auto person = Matrix<double>::Map(contrast.person, 1, references_->cols());
    lines_.person = person.cast<float>();
    lines_.references = contrast.references;
    lines_.steps.resize(std::ssize(contrast.references), person.cols());
    const double share = 1 / static_cast<double>(contrast.references.size());
    for (Index r = 0; r < lines_.steps.rows(); ++r)
      lines_.steps.row(r) = (share * (person - references_->row(contrast.references[r]))).cast<float>();

    if (networks_.size() == 1 && std::ssize(columns_[0]) == outputs_)
      return networks_[0]->attribute(lines_, contrast.mix, found);
    attribute_then_mix(contrast.mix, found, [&](Matrix<float>& all) {
      all.setZero(person.cols(), outputs_);
      for (std::size_t n = 0; n < networks_.size(); ++n) {
        networks_[n]->attribute(lines_, nullptr, of_one_);
        for (Index i = 0; i < all.rows(); ++i) {
          for (Index j = 0; j < of_one_.cols(); ++j) all(i, columns_[n][j]) = of_one_(i, j);
        }
      }
    });
  }

 private:
  const Matrix<double>* references_;
  Index outputs_;
  std::vector<std::unique_ptr<OneNetwork>> networks_;
  std::vector<std::vector<Index>> columns_;  ///< of each network's outputs
  Lines lines_;
  Matrix<float> of_one_;
};

}  // namespace

std::unique_ptr<Attributor> network_attributor(NetworkForm form, const Attributor::Setting& setting) {
  return std::make_unique<NetworkAttributor>(std::move(form), setting);
}

}  // namespace pansurv
