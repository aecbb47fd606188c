#include "analyses/explain/explained_fit.hpp"

#include <map>

#include "analyses/explain/earlier_model.hpp"
#include "analyses/explain/sampled_shapley.hpp"
#include "features/bound_columns.hpp"
#include "features/dated_source.hpp"
#include "features/formula.hpp"
#include "fitting/predictor.hpp"
#include "models/networks/network_scorer.hpp"
#include "plan/model_inputs.hpp"

namespace pansurv {

/// Those of a fit's replicates that share their terms.
class ExplainedFit::Replicates {
 public:
  Replicates(const Context& context, const Archive& preprocessing, Index replicate)
      : steps_(context.steps),
        may_sample_(context.may_sample),
        stored_(context.workspace, models_feeding(preprocessing), context.fold, static_cast<int>(replicate)),
        source_({context.workspace.cohort, context.workspace.study.options.cohort}, stored_),
        encoder_(preprocessing, source_),
        formula_(dynamic_cast<const FormulaColumns*>(&encoder_.features())) {
    const std::vector<Column>& columns = plain().columns();
    places_.resize(columns.size());
    for (Index c = 0; c < std::ssize(columns); ++c) {
      if (!model_behind(columns[c]).empty()) continue;
      places_[c].row = context.features.add(columns[c]);
      own_columns_.push_back(c);
    }
    for (const std::string& model : models_feeding(preprocessing)) link_to(context, model, replicate);
    trace_inputs();
  }

  void add_scorer(std::unique_ptr<Scorer> scorer) { scorers_.push_back(std::move(scorer)); }
  const Column& column_of(Index term) const { return plain().columns()[input_columns_[term]]; }

  /// Adds its replicates' scores.
  void load(std::span<const Index> rows, const std::vector<Index>& outputs, Matrix<double>& sums) {
    source_.load(rows, earlier_);
    inputs_.resize(std::ssize(rows), std::ssize(input_columns_));
    encoder_.encode(rows, [&](Range block, const Matrix<double>& terms) {
      inputs_.block(block.begin, 0, block.size(), terms.cols()) = terms;
    });
    if (!products_.empty()) read_factors(rows);
    Matrix<double> terms = Matrix<double>::Zero(Scorer::block_rows, encoder_.terms());
    Matrix<double> scores;
    for_blocks(inputs_.rows(), Scorer::block_rows, [&](Range block) {
      terms.topRows(block.size()) = inputs_.block(block.begin, 0, block.size(), terms.cols());
      for (const std::unique_ptr<Scorer>& scorer : scorers_) {
        scorer->score(terms, scores);
        for (Index i = 0; i < block.size(); ++i) {
          for (Index k = 0; k < sums.cols(); ++k) sums(block.begin + i, k) += scores(i, outputs[k]);
        }
      }
    });
  }

  void take_as_references(const std::vector<Index>& outputs) {
    references_ = inputs_;
    for (EarlierModel& model : earlier_) model.take_as_references();
    attributors_.clear();
    sampled_.clear();
    for (const std::unique_ptr<Scorer>& scorer : scorers_) {
      ScoreForm form = scorer->form();
      auto* trees = std::get_if<TreeForm>(&form.kind);
      if (trees == nullptr || earlier_.empty())
        attributors_.push_back(
            Attributor::make(*scorer, {references_, outputs, products_, steps_, may_sample_}));
      if (trees == nullptr || earlier_.empty()) continue;
      for (const Index k : outputs) sampled_.emplace_back(trees->all_trees_of(k), trees->link);
    }
  }

  void read_features(Matrix<float>& values) const {
    for (const EarlierModel& model : earlier_) model.read_features(values);
    if (own_columns_.empty()) return;
    read_in_blocks(plain(), source_.rows(), own_columns_, [&](Range block, const Matrix<double>& raw) {
      for (Index i = 0; i < block.size(); ++i) {
        for (Index j = 0; j < raw.cols(); ++j)
          values(block.begin + i, places_[own_columns_[j]].row) = static_cast<float>(raw(i, j));
      }
    });
  }

  void add_attributions(Index person, std::span<const Index> references, float weight,
                        const Matrix<float>* mix, const ScoreForm& form, Eigen::Ref<Matrix<float>> sums) {
    if (!sampled_.empty()) add_sampled(person, references, weight, mix, sums);
    if (attributors_.empty()) return;
    const bool linear = std::holds_alternative<LinearForm>(form.kind);
    for (const std::vector<Index>& alike : alike_references(references, linear)) {
      const float share = weight * static_cast<float>(alike.size()) / static_cast<float>(references.size());
      for (EarlierModel& model : earlier_) model.passed().setZero(std::ssize(model.columns()), sums.cols());
      for (const std::unique_ptr<Attributor>& attributor : attributors_) {
        attributor->attribute({inputs_.row(person).data(), alike, mix}, found_);
        for (Index t = 0; t < found_.rows(); ++t) {
          const Place& place = places_[input_columns_[t]];
          float* row = place.model < 0 ? &sums(place.row, 0) : &earlier_[place.model].passed()(place.row, 0);
          as_array(row, sums.cols()) += share * as_array(&found_(t, 0), sums.cols());
        }
      }
      for (EarlierModel& model : earlier_) model.pass_down(person, alike, sums);
    }
  }

 private:
  /// Where a column's attribution goes: to a feature or, if it has a model, to a row of what that is passed.
  struct Place {
    Index row = 0;
    Index model = -1;
  };

  const ColumnSource& plain() const { return formula_ != nullptr ? formula_->plain() : encoder_.features(); }

  void set_up_game(Index person, Index reference, Index features) {
    game_.from = references_.row(reference).unaryExpr(&as_tree_value);
    game_.to = inputs_.row(person).unaryExpr(&as_tree_value);
    std::vector<Index> first_row{0};
    for (const EarlierModel& model : earlier_)
      first_row.push_back(first_row.back() + std::ssize(model.columns()));
    game_.parts.resize(first_row.back(), earlier_.empty() ? 0 : features);
    for (Index m = 0; m < std::ssize(earlier_); ++m) {
      if (earlier_[m].unscored_feature(person, reference) < 0)
        earlier_[m].find_parts(person, reference,
                               game_.parts.middleRows(first_row[m], first_row[m + 1] - first_row[m]));
    }
    game_.owners.clear();
    for (const Index column : input_columns_) {
      const Place& place = places_[column];
      const Index feature =
          place.model < 0 ? place.row : earlier_[place.model].unscored_feature(person, reference);
      game_.owners.push_back(
          feature >= 0 ? feature : SampledShapley::Game::score_input(first_row[place.model] + place.row));
    }
  }

  /// The attributions of trees on earlier scores.
  void add_sampled(Index person, std::span<const Index> references, float weight, const Matrix<float>* mix,
                   Eigen::Ref<Matrix<float>> sums) {
    // For each person, over all the references. It keeps the error of sampling near 3%.
    constexpr Index work = 1'000'000;
    const Index outputs = std::ssize(sampled_) / std::ssize(scorers_);
    const float share = weight / static_cast<float>(references.size());
    attribute_then_mix(mix, found_, [&](Matrix<float>& unmixed) {
      unmixed.setZero(sums.rows(), outputs);
      for (const Index r : references) {
        set_up_game(person, r, sums.rows());
        const Random random(0, Purpose::attribution, source_.rows()[person], r + 1);
#pragma omp parallel for schedule(dynamic)
        for (Index k = 0; k < outputs; ++k) {
          if (mix != nullptr && mix->row(k).isZero(0)) continue;
          for (Index n = k; n < std::ssize(sampled_); n += outputs)
            sampled_[n].add_values(game_, work / references_.rows(), random, share, &unmixed(0, k), outputs);
        }
      }
    });
    sums += found_;
  }

  void link_to(const Context& context, const std::string& model, Index replicate) {
    std::unordered_map<std::string, Index> column_named;
    for (const Column& column : plain().columns()) column_named.emplace(column.name, column_named.size());
    std::vector<Index> in_source;
    std::vector<Index> outputs;
    std::vector<Index> columns;
    Index output = 0;
    for (Index j = 0; j < std::ssize(source_.columns()); ++j) {
      const Column& column = source_.columns()[j];
      if (model_behind(column) != model) continue;
      if (const auto found = column_named.find(column.name); found != column_named.end()) {
        in_source.push_back(j);
        outputs.push_back(output);
        columns.push_back(found->second);
      }
      ++output;
    }
    if (outputs.empty()) return;
    auto fit = std::make_unique<ExplainedFit>(context, model, outputs, replicate);
    if (const auto* filled = std::get_if<FilledForm>(&fit->form().kind)) {
      // Like any other imputation, it leaves a value's attribution with its own column.
      for (std::size_t j = 0; j < columns.size(); ++j) {
        const Index term = std::max<Index>(0, filled->terms[outputs[j]]);
        places_[columns[j]].row = context.features.add(fit->replicates_.front()->column_of(term));
      }
      own_columns_.insert(own_columns_.end(), columns.begin(), columns.end());
      return;
    }
    for (Index j = 0; j < std::ssize(columns); ++j) places_[columns[j]] = {j, std::ssize(earlier_)};
    earlier_.emplace_back(context, model, stored_, std::move(in_source), std::move(fit));
  }

  /// Finds the plain column behind each term, and behind each factor of a product.
  void trace_inputs() {
    std::vector<Index> factors;
    for (Index t = 0; t < encoder_.terms(); ++t) {
      const auto column = static_cast<int>(formula_column_of(t));
      const std::array<int, 2> parts =
          formula_ != nullptr ? formula_->made_of(column) : std::array{column, -1};
      input_columns_.push_back(parts[0]);
      if (parts[1] >= 0 && encoder_.deviations()[t] > 0) {
        products_.push_back(t);
        factors.insert(factors.end(), parts.begin(), parts.end());
      }
      if (encoder_.column_of(t).name != column_of(t).name)
        curved_ = curved_ || places_[parts[0]].model >= 0 || (parts[1] >= 0 && places_[parts[1]].model >= 0);
    }
    input_columns_.insert(input_columns_.end(), factors.begin(), factors.end());
  }

  Index formula_column_of(Index term) const {
    return &encoder_.column_of(term) - encoder_.features().columns().data();
  }

  void read_factors(std::span<const Index> rows) {
    read_in_blocks(*formula_, rows, every_column(plain()), [&](Range block, const Matrix<double>& raw) {
      for (Index i = 0; i < block.size(); ++i) {
        double* next = &inputs_(block.begin + i, encoder_.terms());
        for (const Index t : products_) {
          std::array<double, 2> factors = formula_->factors_of(formula_column_of(t), &raw(i, 0));
          // In a gap the term is an expectation, and the missing factor must make up that product.
          const std::array<int, 2> parts = formula_->made_of(formula_column_of(t));
          const int gap = std::isnan(raw(i, parts[0])) ? 0 : 1;
          if (encoder_.fills_by_expectation() && std::isnan(raw(i, parts[gap]))) {
            if (factors[1 - gap] == 0) factors[1 - gap] = 1;
            factors[gap] = (inputs_(block.begin + i, t) * encoder_.deviations()[t] + encoder_.means()[t]) /
                           factors[1 - gap];
          }
          *next++ = factors[0] / encoder_.deviations()[t];
          *next++ = factors[1];
        }
      }
    });
  }

  /// Sets of references against which the score has the same slopes in the earlier models' scores.
  std::vector<std::vector<Index>> alike_references(std::span<const Index> references, bool linear) const {
    if (earlier_.empty()) return {{references.begin(), references.end()}};
    std::map<std::vector<Index>, std::vector<Index>> by_kind;
    for (const Index r : references) {
      std::vector<Index> kind{linear && !curved_ ? 0 : r};
      for (const EarlierModel& model : earlier_) kind.push_back(model.scores_reference(r) ? 1 : 0);
      by_kind[kind].push_back(r);
    }
    std::vector<std::vector<Index>> sets;
    for (auto& entry : by_kind) sets.push_back(std::move(entry.second));
    return sets;
  }

  int steps_;
  bool may_sample_;
  StackedColumns stored_;
  WithRecords<UncrossedColumns> source_;
  Encoder encoder_;
  const FormulaColumns* formula_;  ///< null without one
  std::vector<std::unique_ptr<Scorer>> scorers_;
  std::vector<EarlierModel> earlier_;

  std::vector<Place> places_;         ///< [plain columns]
  std::vector<Index> own_columns_;    ///< the plain columns that are features
  std::vector<Index> input_columns_;  ///< [inputs] their plain columns
  std::vector<Index> products_;
  bool curved_ = false;  ///< whether a logarithm, a spline or a product takes an earlier model's score

  Matrix<double> inputs_, references_;
  std::vector<std::unique_ptr<Attributor>> attributors_;
  std::vector<SampledShapley> sampled_;  ///< [scorers, outputs]
  SampledShapley::Game game_;
  Matrix<float> found_;
};

ExplainedFit::ExplainedFit(const Context& context, const std::string& model, std::vector<Index> outputs)
    : outputs_(std::move(outputs)) {
  read_replicates(context, model, std::nullopt);
}

ExplainedFit::ExplainedFit(const Context& context, const std::string& model, std::vector<Index> outputs,
                           Index replicate)
    : outputs_(std::move(outputs)) {
  read_replicates(context, model, replicate);
}

ExplainedFit::~ExplainedFit() = default;

void ExplainedFit::read_replicates(const Context& context, const std::string& model,
                                   std::optional<Index> for_replicate) {
  const ModelSpec& spec = *context.workspace.study.model_named(model);
  const bool encoder_only = !spec.predicts_outcomes() && !for_replicate;
  std::vector<FitResult> stored = FittedModel(context.workspace.model_path(model)).replicates(context.fold);
  Range taken{0, std::ssize(stored)};
  if (encoder_only || spec.gives_latent_values()) {
    taken.begin = for_replicate.value_or(0) % taken.end;
    taken.end = taken.begin + 1;
  }
  count_ = taken.size();
  for (Index r = taken.begin; r < taken.end; ++r) {
    const Index owner = stored[r].has_preprocessing() ? r : 0;
    if (owner == r || replicates_.empty())
      replicates_.push_back(std::make_unique<Replicates>(context, stored[owner].preprocessing(), owner));
    Archive state = stored[r].take_state();
    std::unique_ptr<Scorer> scorer =
        encoder_only ? std::make_unique<NetworkScorer>(std::move(state)) : spec.model().scorer(state);
    if (r == taken.begin) form_ = scorer->form();
    replicates_.back()->add_scorer(std::move(scorer));
  }
}

void ExplainedFit::load(std::span<const Index> rows) {
  scores_.setZero(std::ssize(rows), std::ssize(outputs_));
  for (const auto& some : replicates_) some->load(rows, outputs_, scores_);
  scores_ /= static_cast<double>(count_);
}

void ExplainedFit::take_as_references() {
  for (const auto& some : replicates_) some->take_as_references(outputs_);
}

void ExplainedFit::read_features(Matrix<float>& values) const { replicates_.front()->read_features(values); }

void ExplainedFit::add_attributions(Index person, std::span<const Index> references, float weight,
                                    const Matrix<float>* mix, Eigen::Ref<Matrix<float>> sums) {
  for (const auto& some : replicates_)
    some->add_attributions(person, references, weight / static_cast<float>(count_), mix, form_, sums);
}

}  // namespace pansurv
