#pragma once

#include <span>

#include "cohort/follow_up.hpp"
#include "cohort/sparse_cells.hpp"
#include "storage/hdf5_file.hpp"

namespace pansurv {

/// Participants, as ascending row numbers of the cohort.
using Rows = std::vector<Index>;

/// This rank's part of some rows.
inline std::span<const Index> share_of(const Communicator& comm, const Rows& rows) {
  const Range mine = comm.share(std::ssize(rows));
  return {rows.data() + mine.begin, rows.data() + mine.end};
}

/// The type of a UK Biobank field, numbered as in its Showcase.
enum class ValueType { unknown = 0, other = 1, integer = 11, single = 21, multiple = 22, continuous = 31 };

/// A column of raw values. Missing is NaN; a category is the index of its level.
struct Column {
  std::string name;
  /// The feature group; or empty for an annotation, which splits, strata and `where` use but models do not.
  std::string group;
  bool categorical = false;
  std::vector<std::string> levels;
  std::uint64_t checksum = 0;  ///< of the values; set by CohortWriter
  int field = 0;               ///< the UK Biobank field that it comes from, if any
  int coding = 0;              ///< that field's coding, if any
  ValueType value_type = ValueType::unknown;
};

struct Outcome {
  std::string name;
  std::string description;
  std::string category;
  std::uint64_t checksum = 0;  ///< of everyone's follow-up for it; set by CohortWriter
};

/// What a cohort holds, without the data. `check` gets it from the tables' headers.
struct CohortOutline {
  Index people = 0;
  std::vector<Column> columns;  ///< those of a group are consecutive
  std::vector<Outcome> outcomes;

  /// The column with this name, in any letter case; otherwise an error that starts with `where`.
  Index column_named(const std::string& name, const std::string& where) const;
};

/// Raw columns that can be read a block of people at a time.
class ColumnSource {
 public:
  virtual ~ColumnSource() = default;
  virtual const std::vector<Column>& columns() const = 0;
  /// Fills the row-major array `values`, [rows, columns]. Not collective.
  virtual void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                            double* values) const = 0;
  /// Whether a column holds numbers of which only those other than 0 are stored, as earlier diagnoses are.
  virtual bool is_sparse(Index /*column*/) const { return false; }
  /// The cells that are not 0, of distinct sparse columns. A cell's place is in `columns`. Not collective.
  virtual SparseCells read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const;
};

/// Reads cohort.h5. Opening is collective; after that each rank reads the rows it wants, inside agree.
class Cohort : public ColumnSource {
 public:
  Cohort(const Communicator& comm, const std::filesystem::path& path);

  const CohortOutline& outline() const { return outline_; }
  Index people() const { return outline_.people; }
  const std::vector<Column>& columns() const override { return outline_.columns; }
  const std::vector<Outcome>& outcomes() const { return outline_.outcomes; }
  /// Of the ids, in order.
  std::uint64_t id_checksum() const { return id_checksum_; }
  /// Of the ages and sexes.
  std::uint64_t demography_checksum() const { return demography_checksum_; }
  const Hdf5File& file() const { return file_; }

  std::vector<std::string> ids(std::span<const Index> rows) const;
  /// Outcomes are renumbered to their positions in `outcomes`.
  FollowUp follow_up(std::span<const Index> rows, std::span<const Index> outcomes) const;
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override;
  bool is_sparse(Index column) const override { return places_[column].is_sparse; }
  SparseCells read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const override;
  /// One column for everyone, on every rank. Collective.
  std::vector<double> whole_column(const Communicator& comm, Index column) const;

 private:
  /// Where a column is stored.
  struct Place {
    Index table;
    Index position;
    bool is_sparse;
  };
  void read_outline();
  void read_table(Index table, std::span<const Index> rows, std::span<const Index> columns,
                  double* values) const;

  Hdf5File file_;
  CohortOutline outline_;
  std::vector<std::string> tables_;
  std::vector<Place> places_;
  std::vector<int> exit_class_;
  std::uint64_t id_checksum_ = 0;
  std::uint64_t demography_checksum_ = 0;
};

/// The HDF5 group that holds the columns of a feature group, or the annotations. A group from several sources
/// is stored in parts.
inline std::string table_path(const std::string& group, Index part = 0) {
  return (group.empty() ? "annotations" : "features/" + group) +
         (part == 0 ? "" : "/" + std::to_string(part));
}

}  // namespace pansurv
