#include "models/registry.hpp"

#include "core/text.hpp"
#include "models/cox.hpp"
#include "models/deepsurv.hpp"
#include "models/fcnn.hpp"
#include "models/mtl_cox.hpp"

namespace pansurv {
namespace {

template <class Kind>
std::unique_ptr<Model> make_kind() {
  return std::make_unique<Kind>();
}

}  // namespace

const std::vector<ModelType>& model_types() {
  static const std::vector<ModelType> types = {
      {"cox", "Cox regression for each outcome.", make_kind<CoxModel>},
      {"mtl_cox", "Cox regression for all outcomes together, with an L2,1 penalty.", make_kind<MtlCoxModel>},
      {"deepsurv", "A multitask network trained on the Cox loss.", make_kind<DeepSurvModel>},
      {"fcnn", "A multitask network trained on masked cross-entropy.", make_kind<FcnnModel>},
  };
  return types;
}

std::unique_ptr<Model> make_model(const std::string& type, const std::string& where) {
  std::vector<std::string> names;
  for (const ModelType& known : model_types()) {
    if (known.name == lower_case(type)) return known.make();
    names.push_back(known.name);
  }
  bad_input("{}: '{}' is not one of {}; {}", where, type, joined(names, ", "), suggest_nearest(type, names));
}

}  // namespace pansurv
