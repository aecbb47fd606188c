#include "storage/hdf5_file.hpp"

#include <hdf5.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/timing.hpp"

namespace pansurv {
namespace {

/// Any HDF5 identifier, released at the end of its scope.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  hid_t operator*() const { return id_; }
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_;
};

template <class T>
Handle type_of(std::size_t text_size = 0) {
  if constexpr (std::is_same_v<T, std::string>) {
    Handle type(H5Tcopy(H5T_C_S1));
    H5Tset_size(*type, text_size);
    H5Tset_strpad(*type, H5T_STR_NULLPAD);
    H5Tset_cset(*type, H5T_CSET_UTF8);
    return type;
  } else if constexpr (std::is_floating_point_v<T>) {
    return Handle(H5Tcopy(sizeof(T) == 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE));
  } else if constexpr (std::is_signed_v<T>) {
    return Handle(H5Tcopy(sizeof(T) == 4 ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64));
  } else {
    return Handle(H5Tcopy(sizeof(T) == 1 ? H5T_NATIVE_UINT8 : H5T_NATIVE_UINT64));
  }
}

Handle space_of(const Shape& shape) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return Handle(H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
}

Index row_length(const Shape& shape) {
  return shape.empty() ? 1 : std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
}

hid_t create_dataset(hid_t file, const std::string& name, hid_t type, const Shape& shape) {
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(*links, 1);
  H5Pset_char_encoding(*links, H5T_CSET_UTF8);
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_alloc_time(*layout, H5D_ALLOC_TIME_EARLY);
  H5Pset_fill_time(*layout, H5D_FILL_TIME_NEVER);
  H5Pset_obj_track_times(*layout, false);
  return H5Dcreate2(file, name.c_str(), type, *space_of(shape), *links, *layout, H5P_DEFAULT);
}

constexpr Range all_columns{0, -1};

}  // namespace

std::string padded_texts(std::span<const std::string> texts, Index size) {
  std::string bytes(texts.size() * size, '\0');
  for (std::size_t i = 0; i < texts.size(); ++i) texts[i].copy(&bytes[i * size], size);
  return bytes;
}

Index longest_text(std::span<const std::string> texts) {
  Index longest = 1;
  for (const std::string& text : texts) longest = std::max(longest, std::ssize(text));
  return longest;
}

Hdf5File::Hdf5File(hid_t id, std::filesystem::path path, bool writing, bool collective)
    : id_(id), path_(std::move(path)), writing_(writing), collective_(collective) {
  checked(id_, "");
}

Hdf5File::Hdf5File(Hdf5File&& other) noexcept
    : id_(std::exchange(other.id_, -1)),
      path_(std::move(other.path_)),
      writing_(other.writing_),
      collective_(other.collective_) {}

Hdf5File::~Hdf5File() {
  // A collective close could hang if this rank is the only one that failed.
  if (id_ >= 0 && !(collective_ && std::uncaught_exceptions() > 0)) H5Fclose(id_);
}

void Hdf5File::close() { checked(H5Fclose(std::exchange(id_, -1)), ""); }

template <class Status>
Status Hdf5File::checked(Status status, const std::string& name) const {
  if (status >= 0) return status;
  if (writing_) {
    bad_input("{}: cannot write: {}; make room or choose another output folder", path_.string(),
              std::strerror(errno));
  }
  if (!name.empty())
    bad_input("{}: cannot read '{}'; the file is damaged or of another kind", path_.string(), name);
  if (!std::filesystem::exists(path_)) bad_input("{}: no such file", path_.string());
  bad_input("{}: cannot open as HDF5; the file is unreadable, damaged or of another kind", path_.string());
}

Hdf5File Hdf5File::open(const std::filesystem::path& path) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // HDF5's own 64 KB would read the whole of a wide table to get at a few of its columns.
  H5Pset_sieve_buf_size(*access, 1024);
  return {H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access), path, false, false};
}

Hdf5File Hdf5File::open(const std::filesystem::path& path, const Communicator& comm) {
  const Timed timed(Activity::reading);
  // A failure inside the collective open could leave some ranks waiting, so each tries alone first.
  comm.agree([&] { open(path); });
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_mpio(*access, comm.handle(), MPI_INFO_NULL);
  return {H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access), path, false, true};
}

Hdf5File Hdf5File::create(const std::filesystem::path& path, const std::filesystem::path& shown_as) {
  return {H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT), shown_as, true, false};
}

bool Hdf5File::has(const std::string& name) const { return H5Lexists(id_, name.c_str(), H5P_DEFAULT) > 0; }

Shape Hdf5File::shape(const std::string& name) const {
  const Handle dataset(checked(H5Dopen2(id_, name.c_str(), H5P_DEFAULT), name));
  const Handle space(H5Dget_space(*dataset));
  std::vector<hsize_t> extents(H5Sget_simple_extent_ndims(*space));
  H5Sget_simple_extent_dims(*space, extents.data(), nullptr);
  return {extents.begin(), extents.end()};
}

Index Hdf5File::element_size(const std::string& name) const {
  const Handle dataset(checked(H5Dopen2(id_, name.c_str(), H5P_DEFAULT), name));
  return static_cast<Index>(H5Tget_size(*Handle(H5Dget_type(*dataset))));
}

void Hdf5File::read_selection(const std::string& name, hid_t type, Range rows, Range columns,
                              void* values) const {
  const Timed timed(Activity::reading);
  const Handle dataset(checked(H5Dopen2(id_, name.c_str(), H5P_DEFAULT), name));
  const Handle space(H5Dget_space(*dataset));
  Shape count = shape(name);
  std::vector<hsize_t> start(count.size());
  if (!count.empty()) {
    start[0] = rows.begin;
    count[0] = rows.size();
    if (count.size() > 1 && columns.size() >= 0) {
      start[1] = columns.begin;
      count[1] = columns.size();
    }
    if (count[0] * row_length(count) == 0) return;
    const std::vector<hsize_t> extents(count.begin(), count.end());
    H5Sselect_hyperslab(*space, H5S_SELECT_SET, start.data(), nullptr, extents.data(), nullptr);
  }
  checked(H5Dread(*dataset, type, *space_of(count), *space, H5P_DEFAULT, values), name);
}

template <class T>
void Hdf5File::read_block(const std::string& name, Range rows, Range columns, T* values) const {
  if constexpr (std::is_arithmetic_v<T>) read_selection(name, *type_of<T>(), rows, columns, values);
}

template <class T>
std::vector<T> Hdf5File::read_rows(const std::string& name, Range rows) const {
  std::vector<T> values(rows.size() * row_length(shape(name)));
  if constexpr (std::is_arithmetic_v<T>) {
    read_block(name, rows, all_columns, values.data());
  } else {
    // Users' files also hold ids as whole numbers, as ASCII, or as text of variable length.
    const Handle dataset(checked(H5Dopen2(id_, name.c_str(), H5P_DEFAULT), name));
    const Handle type(H5Dget_type(*dataset));
    if (H5Tget_class(*type) == H5T_INTEGER) {
      std::ranges::transform(read_rows<Index>(name, rows), values.begin(),
                             [](Index n) { return std::to_string(n); });
    } else if (H5Tget_class(*type) != H5T_STRING) {
      bad_input("{}: '{}' holds neither text nor whole numbers; store it as one of them", path_.string(),
                name);
    } else if (H5Tis_variable_str(*type) > 0) {
      std::vector<char*> texts(values.size());
      read_selection(name, *type, rows, all_columns, static_cast<void*>(texts.data()));
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (texts[i] != nullptr) values[i] = texts[i];
        H5free_memory(texts[i]);
      }
    } else {
      const std::size_t size = H5Tget_size(*type);
      std::string bytes(values.size() * size, '\0');
      H5Tset_strpad(*type, H5T_STR_NULLPAD);
      read_selection(name, *type, rows, all_columns, bytes.data());
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i].assign(&bytes[i * size], strnlen(&bytes[i * size], size));
    }
  }
  return values;
}

template <class T>
std::vector<T> Hdf5File::read_rows(const std::string& name, std::span<const Index> rows) const {
  const Index length = row_length(shape(name));
  const Index stretch = std::max<Index>(1, (1 << 17) / std::max<Index>(1, length));
  std::vector<T> picked;
  picked.reserve(rows.size() * length);
  for (auto next = rows.begin(); next != rows.end();) {
    const auto stop = std::lower_bound(next, rows.end(), *next + stretch);
    const Range covered{*next, *(stop - 1) + 1};
    const std::vector<T> values = read_rows<T>(name, covered);
    for (; next != stop; ++next) {
      std::copy_n(values.begin() + (*next - covered.begin) * length, length, std::back_inserter(picked));
    }
  }
  return picked;
}

template <class T>
std::vector<T> Hdf5File::read(const std::string& name) const {
  const Shape extents = shape(name);
  return read_rows<T>(name, Range{0, extents.empty() ? 1 : extents[0]});
}

Dataset Hdf5File::read_dataset(const std::string& name) const {
  const Handle dataset(checked(H5Dopen2(id_, name.c_str(), H5P_DEFAULT), name));
  const Handle type(H5Dget_type(*dataset));
  const auto as = [&]<class T>(T) { return Dataset{shape(name), read<T>(name)}; };
  const std::size_t size = H5Tget_size(*type);
  if (H5Tget_class(*type) == H5T_STRING) return as(std::string());
  if (H5Tget_class(*type) == H5T_FLOAT) return size == 4 ? as(0.0F) : as(0.0);
  if (H5Tget_sign(*type) == H5T_SGN_2) return size == 4 ? as(0) : as(Index{});
  return size == 1 ? as(std::uint8_t{}) : as(std::uint64_t{});
}

Archive Hdf5File::read_archive(const std::string& group) const {
  const std::string prefix = group.empty() ? "/" : group + "/";
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5L_info_t*, void* found) {
    static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    return 0;
  };
  checked(H5Lvisit_by_name(id_, prefix.c_str(), H5_INDEX_NAME, H5_ITER_INC, collect, &names, H5P_DEFAULT),
          prefix);
  Archive archive;
  for (const std::string& name : names) {
    const Handle object(checked(H5Oopen(id_, (prefix + name).c_str(), H5P_DEFAULT), name));
    if (H5Iget_type(*object) == H5I_DATASET) archive.put(name, read_dataset(prefix + name));
  }
  return archive;
}

std::string Hdf5File::attribute(const std::string& name) const {
  if (H5Aexists(id_, name.c_str()) <= 0) return "";
  const Handle stored(checked(H5Aopen(id_, name.c_str(), H5P_DEFAULT), name));
  char* letters = nullptr;
  checked(H5Aread(*stored, *type_of<std::string>(H5T_VARIABLE), static_cast<void*>(&letters)), name);
  std::string text = letters != nullptr ? letters : "";
  H5free_memory(letters);
  return text;
}

void Hdf5File::require_known_format() const {
  const std::string name = "format_version";
  const Handle stored(checked(H5Aopen(id_, name.c_str(), H5P_DEFAULT), name));
  int version = 0;
  checked(H5Aread(*stored, H5T_NATIVE_INT, &version), name);
  if (version > format_version) {
    bad_input("{}: has format version {}, and this pansurv reads up to {}; upgrade pansurv", path_.string(),
              version, format_version);
  }
}

template <class T>
void Hdf5File::write_values(const std::string& name, const Shape& shape, const std::vector<T>& values) {
  const auto store = [&](const Handle& type, const void* bytes) {
    Handle dataset(checked(create_dataset(id_, name, *type, shape), name));
    if (!values.empty()) checked(H5Dwrite(*dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes), name);
    // Small writes are buffered until here.
    checked(H5Dclose(dataset.release()), name);
  };
  if constexpr (std::is_arithmetic_v<T>) {
    store(type_of<T>(), values.data());
  } else {
    const Index size = longest_text(values);
    store(type_of<T>(size), padded_texts(values, size).data());
  }
}

void Hdf5File::write(const Archive& archive) {
  const Timed timed(Activity::writing);
  for (const auto& entry : archive.datasets()) {
    std::visit([&](const auto& values) { write_values(entry.first, entry.second.shape, values); },
               entry.second.values);
  }
}

void Hdf5File::write_attribute(const std::string& name, hid_t type, const void* value) {
  const Handle stored(
      checked(H5Acreate2(id_, name.c_str(), type, *space_of({}), H5P_DEFAULT, H5P_DEFAULT), name));
  checked(H5Awrite(*stored, type, value), name);
}

void Hdf5File::set_attribute(const std::string& name, const std::string& text) {
  const char* letters = text.c_str();
  write_attribute(name, *type_of<std::string>(H5T_VARIABLE), static_cast<const void*>(&letters));
}

void Hdf5File::set_attribute(const std::string& name, int number) {
  write_attribute(name, H5T_NATIVE_INT, &number);
}

template <class T>
Index Hdf5File::reserve(const std::string& name, const Shape& shape, Index text_size) {
  const Handle dataset(checked(create_dataset(id_, name, *type_of<T>(text_size), shape), name));
  return static_cast<Index>(H5Dget_offset(*dataset));
}

#define PANSURV_STORED_TYPE(T)                                                                       \
  template std::vector<T> Hdf5File::read(const std::string&) const;                                  \
  template std::vector<T> Hdf5File::read_rows(const std::string&, Range) const;                      \
  template std::vector<T> Hdf5File::read_rows(const std::string&, std::span<const Index>) const;     \
  template void Hdf5File::read_block(const std::string&, Range, Range, std::add_pointer_t<T>) const; \
  template Index Hdf5File::reserve<T>(const std::string&, const Shape&, Index);
PANSURV_STORED_TYPE(double)
PANSURV_STORED_TYPE(float)
PANSURV_STORED_TYPE(Index)
PANSURV_STORED_TYPE(int)
PANSURV_STORED_TYPE(std::uint64_t)
PANSURV_STORED_TYPE(std::uint8_t)
PANSURV_STORED_TYPE(std::string)
#undef PANSURV_STORED_TYPE

}  // namespace pansurv
