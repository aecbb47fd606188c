#include "analyses/coefficients/ratio_tables.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "analyses/coefficients/stored_ratios.hpp"
#include "features/bound_columns.hpp"
#include "features/contrasts.hpp"
#include "features/feature_names.hpp"
#include "models/model.hpp"
#include "parallel/progress.hpp"
#include "stats/p_text.hpp"

namespace pansurv {
namespace {

/// The features after their groups' preprocessing, with the levels that they had in the fit.
std::vector<Column> features_of(const FittedModel& file) {
  return columns_in(file.read_archive(file.has("preprocessing/derived") ? "preprocessing/derived"
                                                                        : "preprocessing/columns"));
}

/// Keeps the lines with the smallest p-values.
class StrongestRatios {
 public:
  void offer(const std::string& outcome, const std::string& term, const std::string& reference,
             const LogRatio& found) {
    constexpr std::size_t printed = 5;
    if (std::isnan(found.p + found.interval[0]) ||
        (lines_.size() == printed && found.p >= lines_.rbegin()->first))
      return;
    lines_.emplace(found.p, fmt::format("{}, {}: {:#.3g} ({:#.3g} to {:#.3g}), {}", outcome,
                                        reference.empty() ? term : term + " against " + reference,
                                        std::exp(found.estimate), std::exp(found.interval[0]),
                                        std::exp(found.interval[1]), describe_p(found.p)));
    if (lines_.size() > printed) lines_.erase(std::prev(lines_.end()));
  }
  void print(const Communicator& world, const std::string& title) const {
    if (!lines_.empty()) say(world, "{}", title);
    for (const auto& line : lines_) say(world, "  {}", line.second);
  }

 private:
  std::multimap<double, std::string> lines_;
};

/// A penalised model of thousands of rare terms and many outcomes would have millions of rows, none with a
/// test. Of its rare terms, each outcome then lists those with the largest standardised coefficients.
class RareTermCut {
 public:
  RareTermCut(const FittedModel& file, const StoredRatios& stored) : stored_(&stored) {
    constexpr Index most_rows = 200'000;
    const Index outcomes = std::ssize(stored.support().outcomes());
    // The report draws a stored path, and learns from this table which of its terms to withhold.
    if (!stored.is_penalised() || std::ssize(stored.support().terms()) * outcomes <= most_rows ||
        file.has("path/coefficients") || !file.has("preprocessing/terms/sparse"))
      return;
    is_rare_ = file.read<std::uint8_t>("preprocessing/terms/sparse");
    if (std::ranges::count(is_rare_, 1) < TermLayout::fewest_sparse) is_rare_.clear();
    deviations_ = file.read<double>("preprocessing/terms/deviation");
    kept_ = static_cast<std::size_t>(std::max<Index>(100, most_rows / outcomes));
  }

  bool may_cut(Index term) const { return !is_rare_.empty() && is_rare_[term] != 0; }
  /// Ascending.
  std::vector<Index> terms_of(Index outcome) const {
    std::vector<Index> terms;
    std::vector<std::pair<double, Index>> rare;
    for (Index term = 0; term < std::ssize(stored_->support().terms()); ++term) {
      if (!stored_->uses(term, outcome)) continue;
      if (!may_cut(term)) {
        terms.push_back(term);
      } else if (const double size = std::abs(stored_->fitted(term, outcome)); size > 0) {
        rare.emplace_back(-size * deviations_[term], term);
      }
    }
    const auto end = rare.begin() + static_cast<Index>(std::min(kept_, rare.size()));
    std::nth_element(rare.begin(), end, rare.end());
    for (auto one = rare.begin(); one != end; ++one) terms.push_back(one->second);
    std::ranges::sort(terms);
    return terms;
  }

 private:
  const StoredRatios* stored_;
  std::vector<std::uint8_t> is_rare_;  ///< empty if nothing is cut
  std::vector<double> deviations_;
  std::size_t kept_ = 0;
};

ResultTable& outcome_table(Gate& gate, const char* name, std::vector<TableColumn> columns) {
  columns.insert(columns.begin(), {{"model", ColumnType::text}, {"outcome", ColumnType::text}});
  return gate.table(name, std::move(columns));
}

/// With the ratio and its interval after the columns that say what it is of.
ResultTable& ratio_table(Gate& gate, const char* name, std::vector<TableColumn> columns,
                         const std::vector<TableColumn>& after) {
  for (const char* part : {"ratio", "lower", "upper"}) columns.push_back({part, ColumnType::coefficient});
  columns.insert(columns.end(), after.begin(), after.end());
  return outcome_table(gate, name, std::move(columns));
}

}  // namespace

std::vector<std::string> reference_levels(const FittedModel& file, const std::vector<std::string>& terms) {
  std::map<std::string, std::size_t> places;
  for (const std::string& term : terms) places.emplace(term, &term - terms.data());
  std::vector<std::string> references(terms.size());
  for (const Column& column : features_of(file)) {
    const auto place_of = [&](const std::string& level) { return places.find(column.name + "=" + level); };
    const auto reference = std::ranges::find(column.levels, places.end(), place_of);
    for (const std::string& level : column.levels) {
      if (place_of(level) != places.end() && reference != column.levels.end())
        references[place_of(level)->second] = *reference;
    }
  }
  return references;
}

RatioTables::RatioTables(const Workspace& workspace, Gate& gate)
    : workspace_(&workspace),
      ratios_(ratio_table(gate, "hazard_ratios", {{"term", ColumnType::text}},
                          {{"p", ColumnType::coefficient},
                           {"events", ColumnType::count},
                           {"person_years", ColumnType::person_years},
                           {"imputed_share", ColumnType::estimate},
                           {"note", ColumnType::note},
                           {"measure", ColumnType::text},
                           {"reference", ColumnType::text},
                           {"people", ColumnType::count}})
                  .keep_if_empty()),
      joint_tests_(outcome_table(gate, "joint_tests",
                                 {{"feature", ColumnType::text},
                                  {"test", ColumnType::text},
                                  {"chi_squared", ColumnType::coefficient},
                                  {"degrees", ColumnType::coefficient},
                                  {"p", ColumnType::coefficient},
                                  {"note", ColumnType::note}})),
      curves_(ratio_table(gate, "dose_response",
                          {{"feature", ColumnType::text}, {"value", ColumnType::number}},
                          {{"reference", ColumnType::number}, {"note", ColumnType::note}})),
      contrasts_(ratio_table(
          gate, "contrasts",
          {{"feature", ColumnType::text}, {"value", ColumnType::text}, {"reference", ColumnType::text}},
          {{"p", ColumnType::coefficient}, {"note", ColumnType::note}})),
      sample_sizes_(outcome_table(gate, "sample_size",
                                  {{"terms", ColumnType::integer},
                                   {"events", ColumnType::count},
                                   {"shrinkage", ColumnType::estimate},
                                   {"events_needed", ColumnType::estimate},
                                   {"enough", ColumnType::verdict},
                                   {"note", ColumnType::note}})) {}

void RatioTables::add(const FittedModel& model, const FittedModel& reported) {
  const StoredRatios stored(reported, !model.spec().model().traits().unpenalised);
  add_ratios(model.name(), reported, stored);
  if (reported.has("preprocessing/contrasts")) add_contrasts(model.name(), reported, stored);
  if (!stored.is_tested()) return;
  add_joint_tests(model.name(), reported, stored);
  if (model.has("likelihood_ratio")) add_sample_sizes(model, reported);
}

void RatioTables::add_ratios(const std::string& model, const FittedModel& file, const StoredRatios& stored) {
  const ModelSupport& support = stored.support();
  const std::vector<std::string>& terms = support.terms();
  const std::vector<double> person_years = file.training().person_years;
  const auto imputed = file.read<double>("preprocessing/terms/imputed_share");
  const std::string measure = file.has("ratio") ? file.read<std::string>("ratio").at(0) : "hazard";
  const std::vector<std::string> references = reference_levels(file, terms);
  const bool chooses_terms = file.has("uses");
  const StoredNotes exact_notes(file, Split::no_fold, true), shared_notes(file, Split::no_fold, false);
  // No coefficient of a spline is a ratio. Its first term gets a row with the test of the whole curve.
  std::map<Index, TermGroup> splines;
  for (const TermGroup& group : term_groups(stored.origins())) {
    if (group.kind == TermGroup::Kind::feature &&
        stored.origins()[group.terms.back()].kind == TermOrigin::Kind::spline)
      splines.emplace(group.terms.front(), group);
  }
  StrongestRatios strongest;
  const RareTermCut cut(file, stored);
  for (Index k = 0; k < std::ssize(support.outcomes()); ++k) {
    for (const Index term : cut.terms_of(k)) {
      if (stored.origins()[term].kind == TermOrigin::Kind::spline) continue;
      const LogRatio found = splines.contains(term)
                                 ? LogRatio{.p = stored.joint_test(splines.at(term), k)[2],
                                            .note = "a spline: its ratios are in dose_response.csv"}
                                 : stored.of_term(term, k);
      Basis basis = support.of_term(term, k);
      const Index imputed_people = std::llround(imputed[term] * static_cast<double>(support.people()));
      TableRow row{model,
                   support.outcomes()[k],
                   terms[term],
                   std::exp(found.estimate),
                   std::exp(found.interval[0]),
                   std::exp(found.interval[1]),
                   found.p,
                   basis.events,
                   person_years[k],
                   Quantity::proportion(imputed_people, support.people()).at(imputed[term]),
                   found.note,
                   measure,
                   references[term],
                   basis.people};
      for (TableEdition& edition : ratios_.editions()) {
        constexpr std::size_t note_column = 10;
        const FitNote* const noted = (edition.is_exact() ? exact_notes : shared_notes).about(k, term);
        if (noted != nullptr && (noted->kind != NoteKind::remark || found.note.empty()))
          row[note_column] = noted->text();
        // That a rare term, or any term of a rare outcome, was selected is itself a finding about a few
        // people.
        basis.listed =
            (chooses_terms || cut.may_cut(term)) && !edition.shows({basis.people, basis.events, basis.group});
        edition.add_row(basis, row);
      }
      if (ratios_.editions().back().shows(basis))
        strongest.offer(support.outcomes()[k], terms[term], references[term], found);
    }
  }
  strongest.print(workspace_->world,
                  fmt::format("ratios of {}, from {} participants; the strongest, with 95% intervals:", model,
                              support.people()));
}

void RatioTables::add_joint_tests(const std::string& model, const FittedModel& file,
                                  const StoredRatios& stored) {
  constexpr std::array tests{"overall", "nonlinear", "interaction"};
  const std::vector<Column> features = features_of(file);
  const std::vector<TermGroup> groups = term_groups(stored.origins());
  for (Index k = 0; k < std::ssize(stored.support().outcomes()); ++k) {
    for (const TermGroup& group : groups) {
      if (!stored.uses(group.terms.front(), k)) continue;
      const TermOrigin& origin = stored.origins()[group.terms.front()];
      const std::string name =
          features[origin.feature].name + (origin.second < 0 ? "" : ":" + features[origin.second].name);
      const auto [statistic, degrees, p] = stored.joint_test(group, k);
      joint_tests_.add_row(
          stored.basis_of(group.terms, k),
          {model, stored.support().outcomes()[k], name, tests.at(static_cast<std::size_t>(group.kind)),
           statistic, degrees, p, std::isnan(p) ? "not tested; hazard_ratios.csv says why" : ""});
    }
  }
}

void RatioTables::add_contrasts(const std::string& model, const FittedModel& file,
                                const StoredRatios& stored) {
  const Contrasts contrasts(file.read_archive("preprocessing/contrasts"));
  const std::vector<std::string>& names = stored.support().terms();
  std::vector<Index> all_terms;
  for (const std::string& term : contrasts.terms)
    all_terms.push_back(std::ranges::find(names, term) - names.begin());
  for (Index k = 0; k < std::ssize(stored.support().outcomes()); ++k) {
    const std::string& outcome = stored.support().outcomes()[k];
    for (std::size_t c = 0; c < contrasts.features.size(); ++c) {
      const Index first = contrasts.first[c], count = contrasts.first[c + 1] - first;
      const auto terms = std::span(all_terms).subspan(first, count);
      if (!std::ranges::all_of(terms, [&](Index term) { return stored.uses(term, k); })) continue;
      const LogRatio found = stored.of_sum(terms, std::span(contrasts.weights).subspan(first, count), k);
      const double ratio = std::exp(found.estimate), lower = std::exp(found.interval[0]),
                   upper = std::exp(found.interval[1]);
      if (contrasts.on_curve[c] != 0) {
        curves_.add_row(stored.basis_of(terms, k),
                        {model, outcome, contrasts.features[c], number_in(contrasts.values[c]), ratio, lower,
                         upper, number_in(contrasts.references[c]), found.note});
      } else {
        contrasts_.add_row(stored.basis_of(terms, k),
                           {model, outcome, contrasts.features[c], contrasts.values[c],
                            contrasts.references[c], ratio, lower, upper, found.p, found.note});
      }
    }
  }
}

// Van Houwelingen and le Cessie's shrinkage is 1 - terms / likelihood ratio, and Riley asks for 0.9. The
// likelihood ratio less the number of terms is proportional to the events, which gives the events needed.
void RatioTables::add_sample_sizes(const FittedModel& model, const FittedModel& reported) {
  const ModelSupport support(model);
  auto ratios = model.read<double>("likelihood_ratio");
  // Weights and clusters inflate a likelihood ratio by as much as they do the variances.
  if (reported.has("tests/design_effect"))
    std::ranges::transform(ratios, reported.read<double>("tests/design_effect"), ratios.begin(),
                           std::divides());
  const auto uses = model.has("uses") ? model.read<double>("uses") : std::vector<double>();
  for (Index k = 0; k < std::ssize(ratios); ++k) {
    Index terms = 0;
    for (std::size_t term = 0; term < support.terms().size(); ++term)
      terms += uses.empty() || uses[term * ratios.size() + k] != 0 ? 1 : 0;
    const Basis basis = support.of_outcome(k);
    const double signal = ratios[k] - static_cast<double>(terms);
    const double shrinkage = std::isnan(signal) ? signal : (signal > 0 ? signal / ratios[k] : 0);
    // Two digits, from which nobody can work the events out.
    const double needed =
        signal > 0 ? number_in(fmt::format("{:.2g}", static_cast<double>(9 * terms * basis.events) / signal))
                   : not_a_number;
    const char* const why =
        std::isnan(signal) ? "not fitted" : "the terms predict no better than chance would";
    sample_sizes_.add_row(basis, {model.name(), support.outcomes()[k], terms, basis.events, shrinkage, needed,
                                  shrinkage >= 0.9 ? "yes" : "no", signal > 0 ? "" : why});
  }
}

}  // namespace pansurv
