#include "trees/booster.hpp"

#include <xgboost/c_api.h>

#include <bit>

#include "parallel/runtime.hpp"

namespace pansurv {
namespace {

void require_xgboost(int status) {
  if (status == 0) return;
  // A stack trace follows the first line.
  const std::string_view message = XGBGetLastError();
  fail("XGBoost: {}", message.substr(0, message.find('\n')));
}

template <class Values>
std::string array_interface(const Values& values, std::string_view type) {
  return fmt::format(R"({{"data": [{}, true], "shape": [{}], "typestr": "{}", "version": 3}})",
                     std::bit_cast<std::uintptr_t>(values.data()), values.size(), type);
}

}  // namespace

TreeData::TreeData(const float* values, Index rows, Index features) {
  DMatrixHandle handle = nullptr;
  require_xgboost(XGDMatrixCreateFromMat_omp(values, rows, features, static_cast<float>(not_a_number),
                                             &handle, threads_per_rank()));
  handle_.reset(handle, XGDMatrixFree);
}

TreeData::TreeData(const SparseRows& rows, const std::vector<bool>& categorical) {
  DMatrixHandle handle = nullptr;
  const std::string settings = fmt::format(R"({{"missing": NaN, "nthread": {}}})", threads_per_rank());
  require_xgboost(XGDMatrixCreateFromCSR(
      array_interface(rows.first, "<u8").c_str(), array_interface(rows.features, "<u4").c_str(),
      array_interface(rows.values, "<f4").c_str(), categorical.size(), settings.c_str(), &handle));
  handle_.reset(handle, XGDMatrixFree);
  std::vector<const char*> types;
  types.reserve(categorical.size());
  for (const bool category : categorical) types.push_back(category ? "c" : "q");
  require_xgboost(XGDMatrixSetStrFeatureInfo(handle, "feature_type", types.data(), types.size()));
}

void TreeData::set_labels(std::span<const float> labels) {
  require_xgboost(
      XGDMatrixSetInfoFromInterface(handle_.get(), "label", array_interface(labels, "<f4").c_str()));
}

Booster::Booster(TreeData data, std::uint64_t seed, const Parameters& parameters) : data_(std::move(data)) {
  DMatrixHandle cached = data_.handle_.get();
  BoosterHandle handle = nullptr;
  require_xgboost(XGBoosterCreate(&cached, 1, &handle));
  handle_.reset(handle, XGBoosterFree);
  // XGBoost has one generator for all boosters; reseeding it each round keeps them apart.
  Parameters all = {{"verbosity", "0"},
                    {"nthread", std::to_string(threads_per_rank())},
                    {"seed", std::to_string(seed % 0x7fffffff + 1)},
                    {"seed_per_iteration", "1"},
                    {"tree_method", "hist"},
                    {"base_score", "0"}};
  all.insert(all.end(), parameters.begin(), parameters.end());
  for (const auto& [name, value] : all)
    require_xgboost(XGBoosterSetParam(handle, name.c_str(), value.c_str()));
}

void Booster::grow() {
  require_xgboost(XGBoosterUpdateOneIter(handle_.get(), rounds_++, data_.handle_.get()));
}

void Booster::grow(std::span<float> slopes, std::span<float> curvatures) {
  require_xgboost(XGBoosterBoostOneIter(handle_.get(), data_.handle_.get(), slopes.data(), curvatures.data(),
                                        slopes.size()));
}

std::span<const float> Booster::scores(const TreeData& data) const {
  const char* margins =
      R"({"type": 1, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": false})";
  const bst_ulong* shape = nullptr;
  bst_ulong dimensions = 0;
  const float* values = nullptr;
  require_xgboost(
      XGBoosterPredictFromDMatrix(handle_.get(), data.handle_.get(), margins, &shape, &dimensions, &values));
  return {values, static_cast<std::size_t>(shape[0])};
}

std::vector<float> Booster::importance(std::string_view kind, Index rounds, Index features) const {
  std::vector<float> found(features);
  if (rounds == 0) return found;
  BoosterHandle first = nullptr;
  require_xgboost(XGBoosterSlice(handle_.get(), 0, static_cast<int>(rounds), 1, &first));
  const std::shared_ptr<void> owned(first, XGBoosterFree);
  const std::string settings = fmt::format(R"({{"importance_type": "{}", "feature_map": ""}})", kind);
  bst_ulong used = 0;
  const char** names = nullptr;
  bst_ulong dimensions = 0;
  const bst_ulong* shape = nullptr;
  const float* scores = nullptr;
  require_xgboost(
      XGBoosterFeatureScore(first, settings.c_str(), &used, &names, &dimensions, &shape, &scores));
  // Features without names are called f0, f1 and so on.
  for (bst_ulong n = 0; n < used; ++n) found.at(std::stoi(names[n] + 1)) = scores[n];
  return found;
}

TreeEnsemble Booster::trees() const {
  bst_ulong size = 0;
  const char* json = nullptr;
  require_xgboost(XGBoosterSaveModelToBuffer(handle_.get(), R"({"format": "json"})", &size, &json));
  return TreeEnsemble::from_json({json, size});
}

}  // namespace pansurv
