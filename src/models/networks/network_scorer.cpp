#include "models/networks/network_scorer.hpp"

#include "models/networks/sparse_terms.hpp"
#include "models/score_form.hpp"

namespace pansurv {

void store_terms(const Matrix<double>& terms, Operand& operand, Index first_row) {
  if (terms.cols() == 0) return;
  std::vector<float> row(terms.cols());
  for (Index i = 0; i < terms.rows(); ++i) {
    std::copy_n(terms.row(i).data(), terms.cols(), row.data());
    operand.store(first_row + i, {0, terms.cols()}, row.data());
  }
}

Archive NetworkScorer::archive_of(const Architecture& architecture, const WeightValues& weights,
                                  const std::vector<Index>& columns) {
  Archive stored;
  stored.insert("architecture", architecture.archive());
  stored.insert("weights", weights.archive());
  stored.put("columns", columns);
  return stored;
}

void NetworkScorer::Ensemble::add(const Architecture& architecture, const WeightValues& weights,
                                  std::vector<Index> columns) {
  std::unique_ptr<Network>& network = networks[architecture.outcomes];
  WeightLayout layout;
  if (!network) network = Network::make(layout, architecture, Element::fp32, block_rows);
  members.push_back(
      {architecture, network.get(), WorkingWeights(weights, Element::fp32), std::move(columns)});
}

void NetworkScorer::Ensemble::score(Index all_columns, Matrix<double>& scores) {
  scores.setConstant(block_rows, all_columns, not_a_number);
  for (Member& member : members) {
    const Matrix<float>& found = member.network->score(member.weights, nullptr);
    for (Index i = 0; i < block_rows; ++i) {
      for (Index j = 0; j < std::ssize(member.columns); ++j) {
        if (member.columns[j] >= 0) scores(i, member.columns[j]) = found(i, j);
      }
    }
  }
}

NetworkScorer::NetworkScorer(Archive state) : columns_(state.scalar<Index>("columns")) {
  while (state.has(fmt::format("networks/{}/columns", whole_.members.size()))) {
    Archive stored = state.take(fmt::format("networks/{}", whole_.members.size()));
    const Architecture architecture = Architecture::from(stored.take("architecture"));
    const WeightValues weights(stored.take("weights"));
    whole_.add(architecture, weights, stored.get<Index>("columns"));
  }
}

void NetworkScorer::score(const Matrix<double>& terms, Matrix<double>& scores) {
  for (const auto& entry : whole_.networks) store_terms(terms, entry.second->input(), 0);
  whole_.score(columns_, scores);
}

void NetworkScorer::score_split(const SplitTerms& terms, Matrix<double>& scores) {
  const TermLayout& layout = *terms.layout;
  if (layout.sparse.empty() || whole_.members.empty() ||
      !whole_.members[0].architecture.can_read_sparse_features())
    return Scorer::score_split(terms, scores);
  for (std::size_t m = split_.members.size(); m < whole_.members.size(); ++m) {
    const Ensemble::Member& member = whole_.members[m];
    WeightValues values;
    values.matrices.resize(member.weights.matrices.columns());
    member.weights.matrices.load(0, {0, values.matrices.size()}, values.matrices.data());
    values.biases = member.weights.biases;
    values.statistics = member.weights.statistics;
    split_.add(split_architecture(member.architecture, layout),
               split_weights(member.architecture, layout, std::move(values)), member.columns);
  }
  for (const auto& entry : split_.networks) {
    store_terms(terms.dense, entry.second->input(), 0);
    entry.second->sparse_input().clear();
    append_sparse_terms(terms, entry.second->sparse_input());
  }
  split_.score(columns_, scores);
}

ScoreForm NetworkScorer::form() const {
  NetworkForm form;
  for (const Ensemble::Member& member : whole_.members)
    form.members.push_back({member.network->plain(member.weights), member.columns});
  return {std::move(form)};
}

}  // namespace pansurv
