#include <random>

#include "features/bound_columns.hpp"
#include "features/encoder.hpp"
#include "features/term_support.hpp"
#include "support.hpp"

namespace pansurv {
namespace {

/// Columns in memory: codes of every frequency, some with amounts and gaps, then a number and a wide
/// category.
class Histories : public ColumnSource {
 public:
  static constexpr Index people = 700, codes = 260;

  Histories(unsigned seed, bool stored_sparsely)
      : stored_sparsely_(stored_sparsely), columns_(codes + 2), values_(people, codes + 2) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> uniform;
    for (Index j = 0; j < codes + 2; ++j) columns_[j].name = "c" + std::to_string(j);
    columns_.back().categorical = true;
    for (int level = 0; level < 60; ++level) columns_.back().levels.push_back(std::to_string(level));
    for (Index i = 0; i < people; ++i) {
      for (Index j = 0; j < codes; ++j) {
        const double amount = j % 3 == 1 ? 4 * uniform(random) - 1 : 1;
        const double value = j % 7 == 2 && uniform(random) < 0.3 ? not_a_number : amount;
        values_(i, j) = uniform(random) < 1.0 / static_cast<double>(1 + j) ? value : 0;
      }
      values_(i, codes) = uniform(random) < 0.02 ? not_a_number : uniform(random);
      values_(i, codes + 1) = uniform(random) < 0.02 ? not_a_number : std::floor(60 * uniform(random));
    }
  }

  const std::vector<Column>& columns() const override { return columns_; }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override {
    for (const Index i : rows) {
      for (const Index j : columns) *values++ = values_(i, j);
    }
  }
  bool is_sparse(Index column) const override { return stored_sparsely_ && column < codes; }
  SparseCells read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const override {
    SparseCells found;
    for (const Index i : rows) {
      for (int j = 0; j < std::ssize(columns); ++j) {
        if (values_(i, columns[j]) != 0) found.cells.push_back({j, values_(i, columns[j])});
      }
      found.end_row();
    }
    return found;
  }

 private:
  bool stored_sparsely_;
  std::vector<Column> columns_;
  Matrix<double> values_;
};

TEST(SplitTerms, AreTheDenseTermsHoweverTheColumnsAreStored) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Histories source(seed, seed % 2 == 0);
    const Rows rows = places_in(uneven_share(Histories::people));
    const Encoder all(Encoder::fit(world(), source, every_column(source), rows), source);
    for (const Encoder& encoder : {all, all.with_terms(places_in({5, all.terms() - 3}))}) {
      ASSERT_GT(encoder.layout().sparse.size(), 250U);
      ASSERT_GT(encoder.layout().dense.size(), 5U);
      const Matrix<double> expected = [&] {
        Matrix<double> terms(rows.size(), encoder.terms());
        encoder.encode(rows, [&](Range block, const Matrix<double>& some) {
          terms.middleRows(block.begin, block.size()) = some;
        });
        return terms;
      }();
      WholeTerms whole;
      Index seen = 0;
      for_blocks(std::ssize(rows), 50, [&](Range part) {
        encoder.encode_split(std::span(rows).subspan(part.begin, part.size()),
                             [&](Range block, const SplitTerms& terms) {
                               EXPECT_TRUE(whole.of(terms) == expected.middleRows(seen, block.size()));
                               seen += block.size();
                             });
      });
      EXPECT_EQ(seen, std::ssize(rows));
    }
  }
}

TEST(SplitTerms, SparseStorageGivesTheSameMomentsAndCounts) {
  const Rows rows = places_in(uneven_share(Histories::people));
  FollowUp follow_up;
  follow_up.exit_class = {0, 0};
  for (const Index row : rows) {
    follow_up.entry.push_back(0);
    if (row % 5 != 0) follow_up.records.push_back({0, Status::event, 1});
    if (row % 9 == 0) follow_up.records.push_back({1, Status::event, 1});
    follow_up.first_record.push_back(std::ssize(follow_up.records));
  }
  for (unsigned seed = 0; seed < 4; ++seed) {
    const Histories dense(seed, false), sparse(seed, true);
    const Archive expected = Encoder::fit(world(), dense, every_column(dense), rows).under("terms");
    const Archive found = Encoder::fit(world(), sparse, every_column(sparse), rows).under("terms");
    EXPECT_EQ(found.get<std::uint8_t>("sparse"), expected.get<std::uint8_t>("sparse"));
    for (const char* name : {"mean", "deviation", "imputed_share"})
      EXPECT_THAT(found.get<double>(name),
                  testing::Pointwise(testing::DoubleNear(1e-12), expected.get<double>(name)));
    const TermSupport of_dense = count_term_support(world(), expected, dense, rows, &follow_up);
    const TermSupport of_sparse = count_term_support(world(), expected, sparse, rows, &follow_up);
    EXPECT_EQ(of_sparse.people, of_dense.people);
    EXPECT_TRUE(of_sparse.events == of_dense.events);
    EXPECT_EQ(of_dense.events.maxCoeff(), TermSupport::most_events);
  }
}

}  // namespace
}  // namespace pansurv
