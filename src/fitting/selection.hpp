#pragma once

#include "fitting/workspace.hpp"

namespace pansurv {

/// Those of `rows` that meet every condition. Errors start with `where`. Collective.
Rows rows_meeting(const Communicator& comm, const Cohort& cohort, Rows rows,
                  const std::vector<Condition>& conditions, const std::string& where);

/// Those of `rows` whom a model may score, by its `where` and `requires`. Collective.
Rows rows_covered(const Communicator& comm, const Workspace& workspace, const ModelSpec& spec, Rows rows);
/// Those of `rows` who have a value in each of its `strata`. The others are in no risk set. Collective.
Rows rows_with_strata(const Communicator& comm, const Cohort& cohort, Rows rows, const ModelSpec& spec);
/// Those who are covered, have its strata, and meet its `train_where` and `train_without`. Collective.
Rows rows_learnt_from(const Communicator& comm, const Workspace& workspace, const ModelSpec& spec, Rows rows);

/// Whether a model's ratios can have intervals and p-values: it neither shrinks them nor chose its terms.
bool has_valid_tests(const ModelSpec& spec, const ModelInputs& inputs);
/// Whether rows come in clusters: those of `split.cluster`, or a person's several landmarks.
bool has_clusters(const Study& study);
/// For each row, a number that all of its cluster share; empty if the study has no clusters.
std::vector<double> clusters_of(const Workspace& workspace, std::span<const Index> rows);

/// The fits that score the held-out people: one without each fold or, without folds, only Split::no_fold.
std::vector<int> scoring_folds(const Split& split);

/// The inner fold in which a person is left out of a cross-fit.
int cross_fold_of(const Workspace& workspace, Index row, int folds);

/// Adds a class of outcomes that covers nobody, and returns its number.
int add_empty_class(FollowUp& follow_up);

/// The cohort's number of each outcome, or -1 for one that it lacks.
std::vector<Index> outcomes_named(const Cohort& cohort, const std::vector<std::string>& names);

/// A raw value as it is shown: a level, a number, or nothing if it is missing.
std::string cell_text(const Column& column, double value);

}  // namespace pansurv
