#include "import/importer.hpp"

#include <fstream>

#include "support.hpp"

namespace pansurv {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

class ImportTest : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& text) {
    world().on_root([&] { std::ofstream(folder_ / name) << text; });
  }
  Importer importer(const std::string& study, const ImportNeeds& needs = {}) {
    return {StudyFile(study, folder_ / "study.ini"), needs};
  }
  Cohort import(const std::string& study, const ImportNeeds& needs = {}) {
    importer(study, needs).write(world(), folder_ / "out", {}, {});
    return {world(), folder_ / "out/cohort.h5"};
  }
  static std::vector<double> column(const Cohort& cohort, const std::string& name) {
    return cohort.whole_column(world(), cohort.outline().column_named(name, ""));
  }

 private:
  ScratchFolder folder_;
};

TEST_F(ImportTest, JoinsFeaturesAndFollowsTheConventions) {
  put("people.csv",
      "id,age,smoker,end,died,set\na,50,no,100,0,train\nb,61.5,yes,200,1,test\nc,NA,,300,0,train\n");
  put("labs.tsv", "id\tldl\nc\t3.5\nz\t9\na\t2.25\n");
  put("events.csv", "id,code,day\na,mi,0\na,mi,50\nb,mi,120\nb,mi,80\nc,mi,301\nc,copd,300\n");
  ImportNeeds needs;
  needs.annotations = {{"set", AnnotationRequest::Use::split, "split.column"}};
  const Cohort cohort = import(
      "[participants]\nfile = people.csv\nend = end\ndied = died\n[features.basic]\ncolumns = *\n"
      "[features.labs]\nfile = labs.tsv\n[events.all]\nfile = events.csv\ncode = code\ndate = day\n",
      needs);

  ASSERT_EQ(cohort.columns().size(), 4U);
  EXPECT_THAT(column(cohort, "age"), ElementsAre(50, 61.5, IsNan()));
  EXPECT_THAT(cohort.columns()[1].levels, ElementsAre("no", "yes"));
  EXPECT_THAT(column(cohort, "smoker"), ElementsAre(0, 1, IsNan()));
  EXPECT_THAT(column(cohort, "ldl"), ElementsAre(2.25, IsNan(), 3.5));
  EXPECT_EQ(cohort.columns()[3].group, "");
  EXPECT_THAT(cohort.file().read<std::string>("outcomes/name"), ElementsAre("copd", "mi", "death"));
  EXPECT_THAT(cohort.file().read<Index>("outcomes/events"), ElementsAre(1, 1, 1));
  EXPECT_THAT(cohort.file().read<Index>("outcomes/prevalent"), ElementsAre(0, 1, 0));
  EXPECT_THAT(cohort.file().read<double>("records/time"), ElementsAre(IsNan(), 80, 200, 300));
}

TEST_F(ImportTest, NamesTheFirstStrayTextOnAnyNumberOfRanks) {
  std::string text = "id,x,t,e\n";
  for (int i = 0; i < 3000; ++i) text += fmt::format("{},{},5,1\n", i, i == 1700 || i == 2900 ? "<5" : "1.5");
  put("people.csv", text);
  const std::string study =
      "[participants]\nfile = people.csv\n[features.x]\ncolumns = x\n[outcome.y]\ntime = t\nevent = e\n";
  EXPECT_THAT(error_of([&] { importer(study).outline(world()); }),
              HasSubstr("people.csv:1702: column 'x': '<5'"));
}

TEST_F(ImportTest, NeedsNoFollowUpToPredict) {
  put("people.csv", "id,x\n007,1\n7,2\n");
  ImportNeeds needs;
  needs.outcomes = false;
  const Cohort cohort = import("[participants]\nfile = people.csv\n[features.x]\ncolumns = x\n", needs);
  EXPECT_THAT(cohort.ids(Rows{0, 1}), ElementsAre("007", "7"));
  EXPECT_THAT(column(cohort, "x"), ElementsAre(1, 2));
}

TEST_F(ImportTest, SettingsFollowKeysButNotPaths) {
  const auto settings = [&](const std::string& file, const std::string& end) {
    return importer(fmt::format("[participants]\nfile = {}\ndied = died\nend = {}\n", file, end))
        .settings()
        .value();
  };
  EXPECT_EQ(settings("here.csv", "end"), settings("elsewhere/there.csv", "end"));
  EXPECT_NE(settings("here.csv", "end"), settings("here.csv", "last"));
}

}  // namespace
}  // namespace pansurv
