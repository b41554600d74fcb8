#include "operator/simulate/trace.h"

#include <gmock/gmock.h>

#include "operator/base/csv.h"
#include "test/unit/simulate/scratch_file.h"

namespace allot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string AsUtf16(std::string_view ascii) {
  std::string bytes = "\xff\xfe";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST(TraceTest, ReadsTheSamePodsHoweverTheFileWasSaved) {
  const std::string header = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n";
  const std::string plain = header + "a,12000,512,1,460,T4|P100\nb,500,0,0,0,\n";
  const std::pair<std::string, std::string> cases[] = {
      {"plain", plain},
      {"BOM", "\xef\xbb\xbf" + plain},
      {"totals", plain + "Total,12500,512,1,460,\n"},
      {"UTF-16", AsUtf16(plain)},
      {"title and blank rows", "The \"big run, 2023\n\n" + plain + ",,,,,\n\n"},
      {"header repeated", header + "a,12000,512,1,460,T4|P100\n# more\n" + header + "b,500,0,0,0"},
      {"semicolons and CRLF",
       "sep=;\r\nname;cpu_milli;memory_mib;num_gpu;gpu_milli;gpu_spec\r\n"
       "a;12.000,00;512;1;460;T4|P100\r\nb;500;0;0;0;\r\n"},
      {"tabs",
       "Name\tCPU milli\tmemoryMiB\tnum-gpu\tgpu_milli\tgpu_spec\n"
       " a \t12 000\t512\t1.0\t460\tT4, P100\nb\t500\t0\t0\t0\tNaN\n"},
      {"stray quotes",
       "note," + header + "\"big\" run,a,12000,512,1,460,\"T4\"|P100\n19\" rack,b,500,0,0,0,\n"},
      {"other columns and order",
       "gpu_spec,note,gpu_milli,num_gpu,memory_mib,cpu_milli,name\n"
       "\"T4|P100\",\"two\nlines, \"\"quoted\"\"\",460,1,512,12000,a\n,,0,0,0,500,\"b\"\n"},
  };
  for (const auto& [name, bytes] : cases) {
    const Result<std::vector<TracePod>> pods = ReadTracePods(ScratchFile(bytes).path());
    ASSERT_TRUE(pods) << name << ": " << pods.error();
    EXPECT_THAT(*pods, ElementsAre(TracePod{"a", 12000, 512, 1, 460, {"T4", "P100"}}, TracePod{"b", 500}))
        << name;
  }
}

TEST(TraceTest, NamesTheLineTheValueAndTheFix) {
  const std::string header = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n";
  const std::pair<std::string, std::string> cases[] = {
      {header + "a,12.000,1,1,1",
       "line 2: cpu_milli \"12.000\" could be 12 or 12000; write it with digits only"},
      {header + "\na,1,1,1,0.5", "line 3: gpu_milli \"0.5\" is not a whole number"},
      {header + "a,1,1,1,1001", "line 2: gpu_milli \"1001\" is out of range; give 0 to 1000"},
      {header + "a,-1,1,1,1", "line 2: cpu_milli \"-1\" is out of range"},
      {header + "a,1,1,1,0", "line 2: num_gpu is 1 and gpu_milli is 0; make both zero or neither"},
      {header + "a,12,000,1,1,7", "line 2: \"7\" is beyond the header's 5 columns"},
      {header + "a,1,1", "line 2: the row \"a\" ends before num_gpu"},
      {header + ",1,1,1,1", "line 2: name is empty"},
      {header + "\"a,1,1,1,1", "line 2: a quote is never closed"},
      {header + "a,1,1,1,1\nb,\"1,1,1,1\nc,1,1,1,1", "line 3: a quote is never closed"},
      {header + "\"a\n\nb\",1,1,1,1\nc,1,1", "line 5: the row \"c\" ends"},
      {header, "no rows"},
      {"", "the header lacks name, cpu_milli"},
      {"title\nname,cpu_milli,memory,num_gpu,gpu_milli\n", "line 2: the header lacks memory_mib;"},
      {"num_gpu," + header, "line 1: two columns are named \"num_gpu\""},
  };
  for (const auto& [bytes, message] : cases) {
    const Result<std::vector<TracePod>> pods = ReadTracePods(ScratchFile(bytes).path());
    ASSERT_FALSE(pods) << bytes;
    EXPECT_THAT(pods.error(), HasSubstr(message));
  }
}

TEST(TraceTest, ReadsEachNodeOnce) {
  const std::string text = "sn,cpu_milli,memory_mib,gpu,model\nn,64000,1024,2,T4\n";
  EXPECT_THAT(ReadTraceNodes(ScratchFile(text).path()).value(),
              ElementsAre(TraceNode{"n", 64000, 1024, 2, "T4"}));
  EXPECT_THAT(ReadTraceNodes(ScratchFile(text + "n,1,1,1,T4").path()).error(),
              HasSubstr("line 3: node \"n\" is listed twice"));
}

TEST(WholeNumberTest, TakesOnlyWhatHasOneWholeReading) {
  for (const char* text :
       {"1262144", "+1262144", "1,262,144", "1.262.144,0", "1'262'144", "1262144.000", "1.262144E+06"}) {
    EXPECT_EQ(ParseWholeNumber(text).value_or(-1), 1262144) << text;
  }
  EXPECT_EQ(ParseWholeNumber("1,000,000").value_or(-1), 1000000);
  EXPECT_EQ(ParseWholeNumber("262,144").value_or(-1), 262144);
  for (const char* text :
       {"", ".", "1,000", "0.460", "1.5", "12,34", "1234,567", "1.25e1", "4Gi", "99999999999999999999"}) {
    EXPECT_FALSE(ParseWholeNumber(text)) << text;
  }
}

}  // namespace
}  // namespace allot
