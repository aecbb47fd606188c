#include "import/genetics/companion_tables.hpp"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/error.hpp"
#include "parameters/composed_text.hpp"
#include "tables/read/identifiers.hpp"
#include "tables/read/table.hpp"

namespace pansurv {
namespace {

void add_sample(Samples& samples, std::string_view id, std::string_view sex) {
  static const std::vector<std::string> male = {"1", "m", "male"};
  static const std::vector<std::string> female = {"2", "f", "female"};
  samples.ids.emplace_back(id);
  const std::string code = restored(sex);
  samples.male.push_back(is_among(code, male)     ? 1
                         : is_among(code, female) ? 0
                                                  : static_cast<float>(not_a_number));
}

/// Passes on the bytes of a file, plain or compressed by gzip or, as PLINK 2 does it, by Zstandard.
void read_pieces(const std::filesystem::path& path, const std::function<void(std::string_view)>& take) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) bad_input("{}: cannot read: {}; check the path", path.string(), std::strerror(errno));
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> zstd(
      path.extension() == ".zst" ? ZSTD_createDCtx() : nullptr, ZSTD_freeDCtx);
  std::vector<char> stored(1 << 17);
  std::vector<char> text(1 << 17);
  std::size_t unfinished = 0;
  int size = 0;
  while (!ZSTD_isError(unfinished) && (size = gzread(file.get(), stored.data(), stored.size())) > 0) {
    if (!zstd) take({stored.data(), static_cast<std::size_t>(size)});
    ZSTD_inBuffer input{stored.data(), static_cast<std::size_t>(size), 0};
    while (zstd && input.pos < input.size && !ZSTD_isError(unfinished)) {
      ZSTD_outBuffer output{text.data(), text.size(), 0};
      unfinished = ZSTD_decompressStream(zstd.get(), &output, &input);
      take({text.data(), output.pos});
    }
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK || unfinished != 0)
    bad_input("{}: is damaged or incomplete; copy it again", path.string());
}

/// A .pvar file is no ordinary table: any number of ## lines come first, and quotes mean nothing.
class PvarReader {
 public:
  PvarReader(const std::filesystem::path& path, const GenotypeFile::Visit& visit)
      : path_(path), visit_(visit) {}

  Index read() {
    constexpr std::size_t longest_line = 1 << 26;
    std::string rest;
    read_pieces(path_, [&](std::string_view piece) {
      for (std::size_t end = 0; (end = piece.find('\n')) != piece.npos; piece.remove_prefix(end + 1)) {
        read_line(rest.empty() ? piece.substr(0, end) : std::string_view(rest.append(piece.substr(0, end))));
        rest.clear();
      }
      if (rest.append(piece).size() > longest_line)
        bad_input("{}:{}: the line is over 64 MB long; check the file", path_.string(), line_ + 1);
    });
    read_line(rest);
    return variants_;
  }

 private:
  enum Field { position, id, reference, alternatives };

  void read_line(std::string_view line) {
    if (++line_ == 1 && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    if (line.starts_with("##")) return;
    std::array<std::string_view, 12> cells;
    int count = 0;
    const auto is_blank = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
    for (auto next = line.begin(); count < (width_ > 0 ? width_ : std::ssize(cells));) {
      const auto begin = std::find_if_not(next, line.end(), is_blank);
      if (begin == line.end()) break;
      next = std::find_if(begin, line.end(), is_blank);
      cells[count++] = line.substr(begin - line.begin(), next - begin);
    }
    if (count == 0) return;
    if (width_ == 0 && equal_ignoring_case(cells[0], "#CHROM")) return find_columns(cells);
    if (width_ == 0) {
      // Without a header it is a .bim file, perhaps without the centimorgans.
      width_ = count == 5 ? 5 : 6;
      columns_ = {width_ - 3, 1, width_ - 1, width_ - 2};
    }
    if (count < width_) {
      bad_input("{}:{}: the row has {} cells where {} are expected; copy the file again", path_.string(),
                line_, count, width_);
    }
    alleles_.assign(cells[columns_[alternatives]]).append(",").append(cells[columns_[reference]]);
    const double base = parse_position(cells[columns_[position]]);
    if (std::isnan(base))
      bad_input("{}:{}: {} is not a position; correct it", path_.string(), line_,
                shown(cells[columns_[position]]));
    visit_({composed(cells[columns_[id]]), locus_of(cells[0], base), alleles_, variants_++});
  }

  void find_columns(const std::array<std::string_view, 12>& header) {
    int field = 0;
    for (const std::string_view name : {"POS", "ID", "REF", "ALT"}) {
      const auto* found = std::ranges::find_if(
          header, [&](std::string_view cell) { return equal_ignoring_case(cell, name); });
      if (found == header.end())
        bad_input("{}:{}: the header has no column {}; check the file", path_.string(), line_, name);
      columns_[field++] = static_cast<int>(found - header.begin());
    }
    width_ = std::ranges::max(columns_) + 1;
  }

  const std::filesystem::path& path_;
  const GenotypeFile::Visit& visit_;
  std::array<int, 4> columns_{};
  int width_ = 0;
  Index line_ = 0;
  Index variants_ = 0;
  std::string alleles_;
};

}  // namespace

Samples read_plink_samples(const std::filesystem::path& path) {
  Samples samples{path, {}, {}};
  if (path.filename().string().find(".psam") != std::string::npos) {
    const Table table(Communicator::self(), path, {.anchors = {"#IID", "IID"}});
    if (const auto id = table.find_any({"#IID", "IID"})) {
      const auto sex = table.find("SEX");
      table.read_all([&](const Row& row) { add_sample(samples, row[*id], sex ? row[*sex] : ""); });
      return samples;
    }
  }
  const Table table(Communicator::self(), path,
                    {.columns = {"FID", "IID", "father", "mother", "sex", "phenotype"}});
  table.read_all([&](const Row& row) { add_sample(samples, row[1], row[4]); });
  return samples;
}

Samples read_oxford_samples(const std::filesystem::path& path) {
  Samples samples{path, {}, {}};
  const Table table(Communicator::self(), path, {.anchors = {"ID_1", "ID"}});
  const int id = table.find("ID_2").value_or(0);
  const auto sex = table.find("sex");
  bool types_seen = false;
  table.read_all([&](const Row& row) {
    if (types_seen) return add_sample(samples, row[id], sex ? row[*sex] : "");
    if (row[0] != "0")
      table.reject(row.offset(), 0, "a .sample file's second line must start with 0; add it");
    types_seen = true;
  });
  return samples;
}

Index read_plink_variants(const std::filesystem::path& path, const GenotypeFile::Visit& visit) {
  if (path.extension() != ".bim") return PvarReader(path, visit).read();
  const Table table(Communicator::self(), path,
                    {.columns = {"chromosome", "id", "cM", "position", "A1", "A2"}});
  Index variants = 0;
  std::string alleles;
  table.read_all([&](const Row& row) {
    alleles.assign(row[4]).append(",").append(row[5]);
    if (std::ranges::count(alleles, ',') > 1)
      table.reject(row.offset(), 4, "a .bim file has two alleles to a variant; use plink2 --make-pgen");
    const double base = parse_position(row[3]);
    if (std::isnan(base)) table.reject(row.offset(), 3, shown(row[3]) + " is not a position; correct it");
    visit({row[1], locus_of(row[0], base), alleles, variants++});
  });
  return variants;
}

}  // namespace pansurv
