#include "import/ukb/showcase.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "parameters/keys.hpp"
#include "tables/read/identifiers.hpp"

namespace pansurv {
namespace {

ValueType value_type_of(std::string_view cell) {
  constexpr std::array<std::pair<std::string_view, ValueType>, 4> types = {
      {{"Integer", ValueType::integer},
       {"Categorical single", ValueType::single},
       {"Categorical multiple", ValueType::multiple},
       {"Continuous", ValueType::continuous}}};
  for (const auto& [name, type] : types) {
    if (equal_ignoring_case(cell, name) || parse_whole_number(cell) == static_cast<int>(type)) return type;
  }
  return ValueType::other;
}

/// The number of a field or a coding, even if a program has rewritten it as 9.0.
int showcase_number(const Table& table, const Row& row, int column) {
  const double number = parse_number(row[column], table.decimal_mark());
  if (!(number >= 0 && number < 1e9) || number != std::floor(number))
    table.reject(row.offset(), column,
                 shown(row[column]) + " is not the number of a field or a coding; correct it");
  return static_cast<int>(number);
}

}  // namespace

void UkbOptions::declare(Keys& keys) {
  keys.add("dictionary", dictionary,
           "The data dictionary, or Showcase schema 1. It gives fields their types.");
  keys.add("codings", codings,
           "The codings file, Showcase schemas 5 to 8, 11, 12 and 20, or files named like coding19.tsv. They "
           "give special codes, and the codes of exported labels.");
  keys.add("visit", visit,
           "The visit, or instance, that is baseline. A field that lacks it is taken from the latest earlier "
           "one.")
      .at_least(0);
  declare_encoding(keys, encoding);
}

std::vector<std::filesystem::path*> UkbOptions::paths() {
  std::vector<std::filesystem::path*> all = {&dictionary};
  for (auto& path : codings) all.push_back(&path);
  return all;
}

std::string_view Coding::decoded(std::string_view cell) const {
  if (cell.empty() || meaning_of.contains(cell)) return cell;
  const auto found = code_of.find(cell);
  return found == code_of.end() ? cell : found->second;
}

double Coding::amount(const std::string& code) const {
  const std::string meaning = lower_case(meaning_of.at(code));
  const double number = parse_number(code);
  if (number == -10 || (number < 0 && meaning.starts_with("less than one"))) return 0.5;
  // "No cigarettes, only smoke cigars", "Did not make any correct matches" and "7000g or more" are amounts
  // with a label. "Test not completed", whose code is 0 too, is none.
  const bool labelled =
      meaning.starts_with("no ") || meaning.starts_with("did not make") || meaning.ends_with("or more");
  return number >= 0 && labelled ? number : not_a_number;
}

Showcase::Showcase(const Communicator& comm, const UkbOptions& options)
    : visit_(options.visit), table_options_{.encoding = options.encoding} {
  comm.agree([&] {
    if (!options.dictionary.empty()) read_dictionary(options.dictionary);
    for (const auto& path : options.codings) read_codings(path);
  });
}

void Showcase::read_dictionary(const std::filesystem::path& path) {
  const std::string where = "ukb.dictionary";
  const std::vector<std::string> id_names = {"FieldID", "field_id"};
  const Table table(Communicator::self(), path, {.anchors = id_names, .literal_quotes = true},
                    table_options_);
  const int id = table.column(id_names, where);
  const int title = table.column({"Field", "title"}, where);
  const int type = table.column({"ValueType", "value_type"}, where);
  const int coding = table.column({"Coding", "encoding_id", "DATA_CODING"}, where);
  table.read_all([&](const Row& row) {
    const int field = showcase_number(table, row, id);
    fields_[field] = {value_type_of(row[type]),
                      table.is_missing(row[coding]) ? 0 : showcase_number(table, row, coding)};
    const auto [entry, fresh] = field_titled_.emplace(lower_case(row[title]), field);
    if (!fresh) entry->second = 0;
  });
}

void Showcase::read_codings(const std::filesystem::path& path) {
  const std::string where = "ukb.codings";
  const Table table(Communicator::self(), path, {.anchors = {"meaning"}, .literal_quotes = true},
                    table_options_);
  const int meaning = table.column({"meaning"}, where);
  const int value = table.column({"value", "coding"}, where);
  // A file of one coding has its number only in its name.
  const std::string name = lower_case(path.filename().string());
  const auto named = slot_in_form(std::string_view(name).substr(0, name.find('.')), "codingF");
  const bool single = named && !table.find("value");
  const int id = single ? -1 : table.column({"encoding_id", "coding"}, where);
  if (id == value)
    bad_input("{}: {} holds one coding; name it by its number, like coding19.tsv", where, path.string());
  table.read_all([&](const Row& row) {
    Coding& coding = codings_[single ? named->field : showcase_number(table, row, id)];
    // Only negative codes are certainly whole numbers, and the special ones that matter are negative.
    const std::string code = row[value].starts_with('-') ? restored(row[value]) : std::string(row[value]);
    coding.meaning_of.emplace(code, row[meaning]);
    // The headings of a tree all have the code -1, and one may share its label with a real answer.
    const auto entry = coding.code_of.emplace(row[meaning], code).first;
    if (entry->second == "-1") entry->second = code;
  });
}

Showcase::Field Showcase::field(int id) const {
  const auto found = fields_.find(id);
  return found == fields_.end() ? Field{} : found->second;
}

const Coding* Showcase::coding(int id) const {
  const auto found = codings_.find(id);
  return found == codings_.end() ? nullptr : &found->second;
}

std::optional<FieldSlot> Showcase::slot_of_title(std::string_view header) const {
  const std::size_t bar = std::min(header.find(" | "), header.size());
  const auto found = field_titled_.find(header.substr(0, bar));
  if (found == field_titled_.end() || found->second == 0) return std::nullopt;
  for (const char* form : {"", " | instance I", " | array A", " | instance I | array A"}) {
    if (const auto slot = slot_in_form(header.substr(bar), form))
      return FieldSlot{found->second, slot->instance, slot->array};
  }
  return std::nullopt;
}

std::optional<FieldSlot> Showcase::slot_of(std::string_view header) const {
  const auto slot = slot_in_name(header);
  return slot ? slot : slot_of_title(lower_case(header));
}

}  // namespace pansurv
