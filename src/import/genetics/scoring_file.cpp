#include "import/genetics/scoring_file.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "tables/read/table.hpp"

namespace pansurv {
namespace {

/// The value of a `#key=value` line above the header.
std::string scoring_attribute(const Table& table, const std::string& key) {
  for (const std::string& line : table.preamble()) {
    if (line.starts_with("#" + key + "="))
      return line.substr(key.size() + 2, line.find_first_of("\t,;") - key.size() - 2);
  }
  return "";
}

}  // namespace

double ScoredVariant::size() const { return std::ranges::max(weights) - std::ranges::min(weights); }

std::string ScoredVariant::label() const {
  return !id.empty() ? std::string(id) : locus.is_known() ? locus_name(locus) : std::string(effect_allele);
}

ScoringFile read_scoring_file(const std::filesystem::path& path, const std::string& where) {
  const Table table(Communicator::self(), path, {.anchors = {"effect_allele"}});
  const int effect = table.column({"effect_allele"}, where);
  // Harmonised positions may be of another build than the authors', so the two never mix.
  const bool harmonised = table.find("hm_pos").has_value();
  const auto chromosome = table.find(harmonised ? "hm_chr" : "chr_name");
  const auto position = table.find(harmonised ? "hm_pos" : "chr_position");
  const std::array ids = {table.find("hm_rsID"), table.find("rsID")};
  // Without positions, this reports a file that has no ids either.
  if (!chromosome || !position) table.column({"rsID", "hm_rsID"}, where);
  const std::array others = {table.find("other_allele"), table.find("hm_inferOtherAllele")};
  const std::array complex = {table.find("is_haplotype"), table.find("is_diplotype"),
                              table.find("is_interaction")};
  const auto dominant = table.find("is_dominant");
  const auto recessive = table.find("is_recessive");
  const auto frequency = table.find("allelefrequency_effect");
  std::vector<int> weights;
  if (table.find("dosage_0_weight")) {
    for (const char* name : {"dosage_0_weight", "dosage_1_weight", "dosage_2_weight"})
      weights.push_back(table.column({name}, where));
  } else {
    weights.push_back(table.column({"effect_weight"}, where));
  }

  ScoringFile file{scoring_attribute(table, "pgs_id"),
                   scoring_attribute(table, harmonised ? "HmPOS_build" : "genome_build"),
                   {},
                   std::make_unique<std::pmr::monotonic_buffer_resource>()};
  if (file.name.empty()) file.name = path.filename().string().substr(0, path.filename().string().find('.'));
  table.read_all([&](const Row& row) {
    const auto cell = [&](std::optional<int> j) {
      return j && !table.is_missing(row[*j]) ? row[*j] : std::string_view();
    };
    const auto keep = [&](std::optional<int> j) {
      const std::string_view text = cell(j);
      if (text.empty()) return text;
      if (!is_utf8(text))
        table.reject(row.offset(), *j, shown(text) + " is not UTF-8; save the file as UTF-8");
      auto* copy = static_cast<char*>(file.texts->allocate(text.size(), 1));
      return std::string_view(copy, text.copy(copy, text.size()));
    };
    const auto first_of = [&](const auto& two) { return keep(cell(two[0]).empty() ? two[1] : two[0]); };
    const auto is_true = [&](std::optional<int> j) {
      return j && (equal_ignoring_case(row[*j], "true") || row[*j] == "1");
    };
    const auto weight = [&](int j) {
      const double value = table.number(row, j);
      if (std::isnan(value))
        table.reject(row.offset(), j, "the weight is missing; fill it in or remove the row");
      return value;
    };
    ScoredVariant& variant = file.variants.emplace_back();
    variant.id = first_of(ids);
    if (chromosome && position) variant.locus = locus_of(row[*chromosome], parse_position(row[*position]));
    variant.effect_allele = keep(effect);
    variant.other_allele = first_of(others);
    // An inferred allele may be a choice, such as A/G.
    if (variant.other_allele.find('/') != std::string_view::npos) variant.other_allele = {};
    variant.simple = !variant.effect_allele.empty() && std::ranges::none_of(complex, is_true);
    if (frequency) variant.frequency = table.number(row, *frequency);
    if (variant.frequency < 0 || variant.frequency > 1)
      table.reject(row.offset(), *frequency, "a frequency lies between 0 and 1; correct it");
    const double w = weight(weights[0]);
    if (weights.size() == 3) {
      variant.weights = {w, weight(weights[1]), weight(weights[2])};
    } else {
      variant.weights = {0, is_true(recessive) ? 0 : w, is_true(recessive) || is_true(dominant) ? w : 2 * w};
    }
  });
  if (file.variants.empty()) bad_input("{}: {} lists no variants; check the file", where, path.string());
  return file;
}

}  // namespace pansurv
