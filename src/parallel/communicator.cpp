#include "parallel/communicator.hpp"

#include <chrono>
#include <climits>
#include <numeric>
#include <thread>

#include "core/error.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

std::shared_ptr<MPI_Comm> own(MPI_Comm comm) {
  return {new MPI_Comm(comm), [](MPI_Comm* owned) {
            int finalized = 0;
            MPI_Finalized(&finalized);
            if (finalized == 0) MPI_Comm_free(owned);
            delete owned;
          }};
}

MPI_Comm duplicate(MPI_Comm comm) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &copy);
  return copy;
}

/// Books one collective call in the time ledger.
class Message {
 public:
  explicit Message(std::size_t bytes) {
    TimeLedger& ledger = time_ledger();
    ledger.messages += 1;
    ledger.message_bytes += static_cast<double>(bytes);
  }

 private:
  Timed timed_{Activity::communication};
};

/// MPI counts in int, so counting whole items instead of bytes keeps large messages in range.
class ItemType {
 public:
  explicit ItemType(std::size_t size) {
    MPI_Type_contiguous(static_cast<int>(size), MPI_BYTE, &type_);
    MPI_Type_commit(&type_);
  }
  ~ItemType() { MPI_Type_free(&type_); }
  ItemType(const ItemType&) = delete;
  ItemType& operator=(const ItemType&) = delete;
  MPI_Datatype handle() const { return type_; }

 private:
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

struct MessageParts {
  explicit MessageParts(std::span<const Index> offsets) {
    if (offsets.back() > INT_MAX) throw std::length_error("an MPI message of over 2^31 items");
    for (std::size_t r = 0; r + 1 < offsets.size(); ++r) {
      starts.push_back(static_cast<int>(offsets[r]));
      counts.push_back(static_cast<int>(offsets[r + 1] - offsets[r]));
    }
  }
  std::vector<int> counts;
  std::vector<int> starts;
};

constexpr Index largest_message = Index{1} << 27;

}  // namespace

Communicator::Communicator(MPI_Comm owned) : comm_(own(owned)), rescue_(own(duplicate(owned))) {
  MPI_Comm_rank(owned, &rank_);
  MPI_Comm_size(owned, &size_);
}

const Communicator& Communicator::world() {
  static const Communicator all(duplicate(MPI_COMM_WORLD));
  return all;
}

const Communicator& Communicator::self() {
  static const Communicator alone(duplicate(MPI_COMM_SELF));
  return alone;
}

Communicator Communicator::split(int colour) const {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(*comm_, colour, rank_, &part);
  return Communicator(part);
}

Communicator Communicator::node() const {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split_type(*comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &part);
  return Communicator(part);
}

std::vector<Index> Communicator::shares(Index n) const {
  std::vector<Index> offsets(size_ + 1);
  for (int rank = 0; rank <= size_; ++rank) offsets[rank] = even_share(n, rank, size_).begin;
  return offsets;
}

void Communicator::agree(const std::function<void()>& local_work) const {
  ExitStatus status = ExitStatus::done;
  std::string message;
  try {
    local_work();
  } catch (const Error& error) {
    status = error.status();
    message = error.what();
  } catch (const std::bad_alloc&) {
    status = ExitStatus::failed;
    message = "out of memory; ask for more memory or more nodes (pansurv check prints the need per rank)";
  } catch (const std::exception& error) {
    status = ExitStatus::failed;
    message = error.what();
  }
  const int first_failed = size_ - max_of(status == ExitStatus::done ? 0 : size_ - rank_);
  if (first_failed == size_) return;
  broadcast(status, first_failed);
  broadcast(message, first_failed);
  throw Error(status, message);
}

void Communicator::on_root(const std::function<void()>& work) const {
  agree([&] {
    if (is_root()) work();
  });
}

bool Communicator::all_arrive() const {
  constexpr double patience_seconds = 20;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(*rescue_, &request);
  for (const double start = seconds_elapsed(); seconds_elapsed() - start < patience_seconds;) {
    int arrived = 0;
    MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
    if (arrived != 0) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

void Communicator::reduce(void* values, Index count, MPI_Datatype type, MPI_Op operation) const {
  if (size_ == 1) return;
  int item_size = 0;
  MPI_Type_size(type, &item_size);
  const Message message(count * item_size);
  for_blocks(count, largest_message, [&](Range part) {
    MPI_Allreduce(MPI_IN_PLACE, static_cast<char*>(values) + part.begin * item_size,
                  static_cast<int>(part.size()), type, operation, *comm_);
  });
}

Index Communicator::sum_before(Index value) const { return offsets_of(value)[rank_]; }

void Communicator::broadcast_bytes(void* bytes, std::size_t size, int root) const {
  if (size_ == 1) return;
  const Message message(size);
  for_blocks(static_cast<Index>(size), largest_message, [&](Range part) {
    MPI_Bcast(static_cast<char*>(bytes) + part.begin, static_cast<int>(part.size()), MPI_BYTE, root, *comm_);
  });
}

std::vector<Index> Communicator::offsets_of(Index count) const {
  std::vector<Index> offsets(size_ + 1);
  offsets[rank_ + 1] = count;
  sum(offsets);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return offsets;
}

std::vector<std::string> Communicator::gather_all(const std::vector<std::string>& mine) const {
  std::vector<Index> lengths;
  std::vector<char> letters;
  for (const std::string& text : mine) {
    lengths.push_back(std::ssize(text));
    letters.insert(letters.end(), text.begin(), text.end());
  }
  letters = gather_all(letters);
  std::vector<std::string> all;
  const char* next = letters.data();
  for (const Index length : gather_all(lengths)) {
    all.emplace_back(next, next + length);
    next += length;
  }
  return all;
}

void Communicator::gather_in_place(void* items, std::size_t item_size, std::span<const Index> offsets) const {
  if (size_ == 1 || item_size == 0) return;
  const Message message(offsets.back() * item_size);
  const MessageParts parts(offsets);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, items, parts.counts.data(), parts.starts.data(),
                 ItemType(item_size).handle(), *comm_);
}

std::vector<Index> Communicator::arrival_offsets(std::span<const Index> offsets) const {
  const Message message(size_ * sizeof(int));
  std::vector<int> counts(size_);
  MPI_Alltoall(MessageParts(offsets).counts.data(), 1, MPI_INT, counts.data(), 1, MPI_INT, *comm_);
  std::vector<Index> arrivals{0};
  for (const int count : counts) arrivals.push_back(arrivals.back() + count);
  return arrivals;
}

void Communicator::exchange_into(const void* items, std::span<const Index> offsets, void* arrived,
                                 std::span<const Index> arrivals, std::size_t item_size) const {
  const Message message(offsets.back() * item_size);
  const MessageParts out(offsets);
  const MessageParts in(arrivals);
  const ItemType type(item_size);
  MPI_Alltoallv(items, out.counts.data(), out.starts.data(), type.handle(), arrived, in.counts.data(),
                in.starts.data(), type.handle(), *comm_);
}

void Communicator::trade_slices(const float* values, std::span<const Index> slices, float* arrived) const {
  if (size_ == 1) return;
  const Message message(slices.back() * sizeof(float));
  MessageParts out(slices);
  MessageParts in(shares(Index{out.counts[rank_]} * size_));
  out.counts[rank_] = in.counts[rank_] = 0;
  MPI_Alltoallv(values, out.counts.data(), out.starts.data(), MPI_FLOAT, arrived, in.counts.data(),
                in.starts.data(), MPI_FLOAT, *comm_);
}

}  // namespace pansurv
