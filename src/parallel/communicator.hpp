#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "core/numbers.hpp"

namespace pansurv {

/// A set of ranks that work together. Everything but the accessors is collective.
class Communicator {
 public:
  static const Communicator& world();
  /// This rank alone.
  static const Communicator& self();

  /// The ranks with the same colour, in their present order.
  Communicator split(int colour) const;
  /// The ranks that share this rank's memory.
  Communicator node() const;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  MPI_Comm handle() const { return *comm_; }
  /// This rank's part of n things.
  Range share(Index n) const { return even_share(n, rank_, size_); }
  /// Where every rank's part of n things begins, and then n.
  std::vector<Index> shares(Index n) const;

  /// Runs `local_work`, which must not communicate. If it throws on any rank, every rank throws the error of
  /// the lowest such rank.
  void agree(const std::function<void()>& local_work) const;
  /// The same, for work that only the root does.
  void on_root(const std::function<void()>& work) const;
  /// Whether every rank gets here soon. An error handler asks this before it relies on the others.
  bool all_arrive() const;

  /// In-place reductions over double, float, Index, int or std::uint64_t.
  template <class T>
  void sum(T* values, Index count) const {
    reduce(values, count, datatype<T>(), MPI_SUM);
  }
  template <class T>
  void max(T* values, Index count) const {
    reduce(values, count, datatype<T>(), MPI_MAX);
  }
  template <class T>
  void sum(std::vector<T>& values) const {
    sum(values.data(), std::ssize(values));
  }
  template <class T>
  T sum_of(T value) const {
    sum(&value, 1);
    return value;
  }
  template <class T>
  T max_of(T value) const {
    max(&value, 1);
    return value;
  }
  bool any(bool value) const { return max_of(value ? 1 : 0) == 1; }
  /// The sum of `value` over the ranks before this one.
  Index sum_before(Index value) const;

  /// Gives every rank the root's value, vector or string.
  template <class T>
  void broadcast(T& value, int root = 0) const {
    if constexpr (std::is_trivially_copyable_v<T>) {
      broadcast_bytes(&value, sizeof value, root);
    } else {
      static_assert(std::is_trivially_copyable_v<typename T::value_type>);
      auto count = value.size();
      broadcast(count, root);
      value.resize(count);
      broadcast_bytes(value.data(), count * sizeof(typename T::value_type), root);
    }
  }

  /// Every rank's values, in rank order, on every rank.
  template <class T>
  std::vector<T> gather_all(const std::vector<T>& mine) const {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::vector<Index> offsets = offsets_of(std::ssize(mine));
    std::vector<T> all(offsets.back());
    std::copy(mine.begin(), mine.end(), all.begin() + offsets[rank_]);
    gather_in_place(all.data(), sizeof(T), offsets);
    return all;
  }
  std::vector<std::string> gather_all(const std::vector<std::string>& mine) const;
  /// Rank r has filled items offsets[r]..offsets[r+1] of `items`; afterwards every rank has them all.
  void gather_in_place(void* items, std::size_t item_size, std::span<const Index> offsets) const;

  /// Sends items offsets[r]..offsets[r+1] to rank r. Returns what arrives here, in rank order.
  template <class T>
  std::vector<T> exchange(const std::vector<T>& items, std::span<const Index> offsets) const {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::vector<Index> arrivals = arrival_offsets(offsets);
    std::vector<T> arrived(arrivals.back());
    exchange_into(items.data(), offsets, arrived.data(), arrivals, sizeof(T));
    return arrived;
  }
  /// The same into a buffer, when the receiver knows where each rank's items go.
  void exchange_into(const void* items, std::span<const Index> offsets, void* arrived,
                     std::span<const Index> arrivals, std::size_t item_size) const;
  /// The first half of an all-reduce. Sends values slices[r]..slices[r+1] to every other rank r; row r of
  /// `arrived` gets rank r's values for this rank's slice, and this rank's own row is left alone.
  void trade_slices(const float* values, std::span<const Index> slices, float* arrived) const;

 private:
  explicit Communicator(MPI_Comm owned);

  template <class T>
  static MPI_Datatype datatype() {
    if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? MPI_FLOAT : MPI_DOUBLE;
    static_assert(sizeof(T) == 4 || sizeof(T) == 8);
    if constexpr (std::is_signed_v<T>) return sizeof(T) == 4 ? MPI_INT32_T : MPI_INT64_T;
    return sizeof(T) == 4 ? MPI_UINT32_T : MPI_UINT64_T;
  }
  void reduce(void* values, Index count, MPI_Datatype type, MPI_Op operation) const;
  void broadcast_bytes(void* bytes, std::size_t size, int root) const;
  std::vector<Index> offsets_of(Index count) const;
  std::vector<Index> arrival_offsets(std::span<const Index> offsets) const;

  std::shared_ptr<MPI_Comm> comm_;
  /// Kept for all_arrive, since the other ranks may be inside a collective on comm_.
  std::shared_ptr<MPI_Comm> rescue_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace pansurv
