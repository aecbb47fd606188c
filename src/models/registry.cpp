#include "models/registry.hpp"

#include "core/text.hpp"
#include "models/autoencoder/vae.hpp"
#include "models/automatic/auto_model.hpp"
#include "models/linear/cox.hpp"
#include "models/linear/fine_gray.hpp"
#include "models/networks/deepsurv.hpp"
#include "models/networks/fcnn.hpp"
#include "models/parametric/parametric.hpp"
#include "models/penalised/lasso_cox.hpp"
#include "models/penalised/mtl_cox.hpp"
#include "models/scores/clinical_scores.hpp"
#include "models/scores/given.hpp"
#include "models/trajectory/trajectory.hpp"
#include "models/trees/tree_models.hpp"

namespace pansurv {
namespace {

template <class Kind>
std::unique_ptr<Model> make_kind(const Model* original) {
  return original == nullptr ? std::make_unique<Kind>()
                             : std::make_unique<Kind>(dynamic_cast<const Kind&>(*original));
}

}  // namespace

const std::vector<ModelType>& model_types() {
  static const std::vector<ModelType> types = {
      {"auto", "A weighted sum of a network, ridge and lasso Cox models, and boosted trees.",
       make_kind<AutoModel>},
      {"cox", "Cox regression for each outcome.", make_kind<CoxModel>},
      {"lasso_cox", "Cox regression for each outcome, with a lasso or elastic-net penalty.",
       make_kind<LassoCoxModel>},
      {"mtl_cox", "Cox regression for all outcomes together, with an L2,1 penalty.", make_kind<MtlCoxModel>},
      {"weibull", "Weibull regression of time since baseline, for each outcome.",
       make_kind<FailureTimeModel<Distribution::weibull>>},
      {"lognormal", "Log-normal regression of time since baseline, for each outcome.",
       make_kind<FailureTimeModel<Distribution::lognormal>>},
      {"fine_gray", "Fine and Gray's regression for each outcome, with death competing.",
       make_kind<FineGrayModel>},
      {"logistic", "Logistic regression for each outcome, plain or penalised.", make_kind<LogisticModel>},
      {"boosted_trees", "Gradient-boosted trees, some of which the outcomes share.",
       make_kind<BoostedTreesModel>},
      {"random_forest", "A random forest for each outcome.", make_kind<RandomForestModel>},
      {"deepsurv", "One neural network for the hazards of all outcomes.", make_kind<DeepSurvModel>},
      {"fcnn", "One neural network that predicts, for all outcomes, who becomes a case.",
       make_kind<FcnnModel>},
      {"trajectory", "A network that learns every hazard from the dated record, all through follow-up.",
       make_kind<TrajectoryModel>},
      {"vae", "A variational autoencoder of the features, for latent values or imputation.",
       make_kind<VaeModel>},
      {"ascvd", "The pooled cohort equations, as a score for every outcome.", make_kind<AscvdModel>},
      {"score2", "SCORE2, as a score for every outcome.", make_kind<Score2Model>},
      {"given",
       "A score that is already in a column. Of several columns, each outcome takes the one called OUTCOME "
       "or `*_OUTCOME`.",
       make_kind<GivenModel>},
  };
  return types;
}

std::unique_ptr<Model> make_model(const std::string& type, const std::string& where) {
  std::vector<std::string> names;
  for (const ModelType& known : model_types()) {
    if (known.name == lower_case(type)) return known.make(nullptr);
    names.push_back(known.name);
  }
  bad_input("{}: '{}' is not one of {}; {}", where, type, joined(names, ", "), suggest_nearest(type, names));
}

std::unique_ptr<Model> copy_of_model(const std::string& type, const Model& original) {
  return std::ranges::find(model_types(), type, &ModelType::name)->make(&original);
}

}  // namespace pansurv
