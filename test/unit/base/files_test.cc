// Text files, the documents in them, and kubeconfigs.

#include <gmock/gmock.h>

#include <filesystem>

#include "operator/base/documents.h"
#include "operator/base/text.h"
#include "operator/runtime/http/endpoint.h"
#include "operator/runtime/kube/connection.h"
#include "test/unit/runtime/fixtures.h"

namespace allot {
namespace {

using fixtures::ErrorOf;
using fixtures::ScopedEnv;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;
using std::chrono_literals::operator""s;
using std::string_literals::operator""s;

struct Example {
  std::string name, input, want;
};

// The documents' JSON, separated by spaces, or the error.
std::string Parsed(std::string_view text) {
  const auto documents = ParseDocuments(text);
  if (!documents) return documents.error();
  std::vector<std::string> all;
  for (const Document& document : *documents) all.push_back(document.json);
  return Join(all, " ");
}

TEST(DecodeTextTest, TakesTextHoweverItWasSaved) {
  const Example cases[] = {
      {"BOM", "\xEF\xBB\xBFx: é", "x: é"},
      {"CRLF and CR", "a\r\nb\rc\r", "a\nb\nc\n"},
      {"UTF-16LE", "\xFF\xFEx\0\r\0\n\0\xE9\0"s, "x\né"},
      {"UTF-16BE with a surrogate pair", "\xFE\xFF\0x\xD8\x3D\xDE\x00"s, "x\U0001F600"},
      {"UTF-16 with no BOM", "x\0y\0"s, "xy"},
      {"a lone surrogate", "\xFF\xFE\n\0\x3D\xD8"s, "line 2: not valid UTF-16"},
      {"half a character", "a\n\xC3", "line 2: byte 0xC3 is not UTF-8 text"},
      {"nothing", "", ""},
      {"one letter", "a", "a"},
      {"two letters", "ab", "ab"},
      {"only a BOM", "\xEF\xBB\xBF", ""},
      {"only a UTF-16 BOM", "\xFF\xFE", ""},
      {"Latin-1", "a\n\xE9t", "line 2: byte 0xE9 is not UTF-8 text"},
      {"an overlong form", "\xC0\xAF", "line 1: byte 0xC0 is not UTF-8 text"},
      {"binary", "ab\0cd"s, "line 1: byte 0x00 is not UTF-8 text"},
  };
  for (const auto& c : cases) {
    const auto text = DecodeText(c.input);
    EXPECT_EQ(text ? *text : text.error(), c.want) << c.name;
  }
}

TEST(ReadTextFileTest, NamesTheFileAndTheCause) {
  fixtures::TempDir dir;
  EXPECT_EQ(ErrorOf(ReadTextFile(dir.path())), "cannot read " + dir.path() + ": Is a directory");
}

TEST(ReadTextFileTest, RefusesALargeFileUnread) {
  fixtures::TempDir dir;
  const std::string path = dir.Write("big", "\xFF");
  std::filesystem::resize_file(path, kLargestDump + 1);
  EXPECT_THAT(ErrorOf(ReadTextFile(path)), HasSubstr("larger than the limit of 16 MB"));
  EXPECT_THAT(ErrorOf(ReadTextFile(path, kLargestDump)), HasSubstr("larger than the limit of 2000 MB"));
}

TEST(ReadTextFileTest, StopsAtTheLimitWhereTheSizeIsUnknown) {
  EXPECT_THAT(ErrorOf(DecodeText(std::string(kLargestConfig + 1, 'x'))), HasSubstr("larger than the limit"));
}

TEST(ReadTextFileTest, ShowsTheStartOfALongFileOnce) {
  fixtures::TempDir dir;
  const std::string text(2 << 20, 'x');
  testing::MockFunction<Result<>(std::string_view)> check;
  EXPECT_CALL(check, Call(testing::SizeIs((1 << 20) + 1)))
      .WillOnce(testing::Return(Result<>()))
      .WillOnce(testing::Return(Result<>(Fail("not this"))));
  const auto read = [&](const std::string& bytes) {
    return ReadTextFile(dir.Write("file", bytes), kLargestDump, check.AsStdFunction());
  };
  EXPECT_EQ(read("short"), "short");
  EXPECT_TRUE(read(text) == text);
  EXPECT_THAT(ErrorOf(read(text + "\xFF.")), HasSubstr("not this"));
}

TEST(ParseDocumentsTest, TakesAStartThatEndsAnywhere) {
  const std::string padding(100, ' ');
  for (const std::string& text : {"{" + padding + R"("a": [true, "x\u00e9", -1.5e3], "ab": {}} {})",
                                  "#" + padding + "\na: &n {b: \"x\n  y\"}\nab: *n\n---\nc: |\n  d"}) {
    for (std::size_t size = 1; size <= text.size(); ++size)
      EXPECT_TRUE(ParseDocuments(text.substr(0, size), Extent::kStart)) << text.substr(0, size);
  }
  EXPECT_THAT(ErrorOf(ParseDocuments("a: 1\na: 2\n" + padding, Extent::kStart)), HasSubstr("duplicate key"));
}

TEST(ParseDocumentsTest, ReadsAsKubernetesDoes) {
  const Example cases[] = {
      {"empty documents", "# hi\n---\na: 1\n---\n---\nb:\n", R"({"a":1} {"b":null})"},
      {"nothing", " \n", ""},
      {"booleans", "- yes\n- Off\n- n\n- tRue", R"([true,false,false,"tRue"])"},
      {"integers", "[0x1F, 0o17, 017, 0b11, 1_000, +5, -0, 08]", "[31,15,15,3,1000,5,0,8]"},
      {"floats", "[.5, 1.0, 1e3, -2.50]", "[0.5,1,1000,-2.5]"},
      {"not numbers", "[20Gi, 1.2.3, 2026-01-01, 0x, -inf]", R"(["20Gi","1.2.3","2026-01-01","0x","-inf"])"},
      {"quoted", "- \"1\"\n- 'null'\n- !!str 2\n- |\n  true\n", R"(["1","null","2","true\n"])"},
      {"keys become strings", "1: a\non: b", R"({"1":"a","true":"b"})"},
      {"merges", "- &a {p: 1, q: 1}\n- &b {q: 2, r: 2}\n- {<<: [*a, *b], p: 3}",
       R"([{"p":1,"q":1},{"q":2,"r":2},{"p":3,"q":1,"r":2}])"},
      {"a run of JSON", "{\"a\": [1.50, \"\\u00e9\"]}\n[]{}", R"({"a": [1.50, "\u00e9"]} [] {})"},
      {"JSON in a YAML stream", "{\"a\": 1}\n---\n{\"b\": 2}", R"({"a":1} {"b":2})"},
  };
  for (const auto& c : cases) EXPECT_EQ(Parsed(c.input), c.want) << c.name;
}

TEST(ParseDocumentsTest, NamesTheLineOfAnError) {
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  const Example cases[] = {
      {"YAML syntax", "a: 1\nb: c: d", "line 2: "},
      {"YAML duplicate", "a: 1\nb: 2\n'a': 3", "line 3: duplicate key \"a\", first on line 1"},
      {"YAML depth", "a:\n  " + deep, "line 2: nested more than 100"},
      {"alias cycle", "\na: &a [*a]", "line 2: an alias refers"},
      {"stray comma", ",", "line 1: unexpected character"},
      {"template", "a: {{ b }}", "line 1: a key must be"},
      {"bad merge", "<<: 1", "line 1: << takes a map"},
      {"JSON syntax", "{\"a\": 1,\n\"b\": tru}", "line 2: invalid value; found "},
      {"JSON cut short", "{\"a\":\n[1",
       "line 2: missing a comma or ']' after an array element; found the end"},
      {"JSON duplicate", "{\"a\": 1,\n\"\\u0061\": 2}", "line 2: duplicate key \"a\", first on line 1"},
      {"JSON depth", "{\"a\":\n" + deep + "}", "line 2: nested more than 100"},
      {"JSON escape", R"({"a": "\x"})", "line 1: invalid escape"},
      {"JSON number", R"({"a": 01})", "line 1: missing a comma"},
      {"JSON range", R"({"a": 123456789012345678901})", "line 1: number out of range"},
      {"JSON surrogate", R"({"a": "\udc00"})", "line 1: number out of range, or half a surrogate pair"},
  };
  for (const auto& c : cases) EXPECT_THAT(Parsed(c.input), StartsWith(c.want)) << c.name;
}

TEST(ParseDocumentsTest, DefusesAliasBombs) {
  std::string wide = "- &a0 x\n";
  std::string deep = wide;
  for (int i = 1; i < 200; ++i) {
    wide += fmt::format("- &a{0} [*a{1}, *a{1}, *a{1}]\n", i, i - 1);
    deep += fmt::format("- &a{} [*a{}]\n", i, i - 1);
  }
  EXPECT_THAT(Parsed(wide), HasSubstr("aliases expand to too much text"));
  EXPECT_THAT(Parsed(deep), HasSubstr("nested more than 100"));
}

TEST(ParseDocumentsTest, RecordsTheLinesOfThreeLevelsOfKeys) {
  for (const auto* text : {"\na:\n  b:\n    c:\n      d: 1", "\n{\"a\":\n{\"b\":\n{\"c\":\n{\"d\": 1}}}}"}) {
    const Document document = ParseDocuments(text).value().at(0);
    EXPECT_EQ(document.line, 2);
    EXPECT_THAT(document.key_lines, ElementsAre(Pair("a", 2), Pair("a.b", 3), Pair("a.b.c", 4)));
  }
}

TEST(JsonToYamlTest, WritesBlockStyleThatReadsBackTheSame) {
  EXPECT_EQ(JsonToYaml(R"({"a":[{"b":1,"c":"20Gi"},[]],"d":{"e":null}})"),
            "a:\n- b: 1\n  c: 20Gi\n- []\nd:\n  e: null\n");
  const std::string tricky = R"({"<<":"é","y":["true","1","","a: b","#x","- ","x\ny",[[1],{}]]})";
  EXPECT_EQ(Parsed(JsonToYaml(tricky)), tricky);
}

class KubeconfigTest : public testing::Test {
 protected:
  Result<Connection> Load(std::string_view cluster, std::string_view user, const std::string& context = "") {
    const std::string text = fmt::format(R"(
current-context: here
contexts: [{{name: here, context: {{cluster: c, user: u, namespace: team}}}}]
clusters: [{{name: c, cluster: {{server: "https://api.test", {}}}}}]
users: [{{name: u, user: {{{}}}}}])",
                                         cluster, user);
    return LoadConnection(dir_.Write("config", text), context);
  }

  fixtures::TempDir dir_;
};

TEST_F(KubeconfigTest, ReadsInlineDataAndFilesBesideIt) {
  dir_.Write("pki/me.crt", "CERT");
  const Connection connection =
      Load("certificate-authority-data: Q0E=, tls-server-name: name, proxy-url: proxy",
           "client-certificate: pki/me.crt, client-key-data: S0VZ, token: t, tokenFile: ./token")
          .value();
  EXPECT_THAT((std::array{connection.server, connection.ca, connection.tls_server_name, connection.proxy_url,
                          connection.client_certificate, connection.client_key, connection.token,
                          connection.token_file, connection.default_namespace}),
              ElementsAre("https://api.test", "CA", "name", "proxy", "CERT", "KEY", "t",
                          dir_.path() + "/token", "team"));
}

TEST_F(KubeconfigTest, ReadsAnExecPlugin) {
  const ExecPlugin plugin =
      Load("extensions: [{name: client.authentication.k8s.io/exec, extension: {a: 1}}]",
           "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: bin/login, args: [get, 7], "
           "env: [{name: PROFILE, value: gpu}], provideClusterInfo: true}")
          .value()
          .exec.value();
  EXPECT_EQ(plugin.command, dir_.path() + "/bin/login");
  EXPECT_THAT(plugin.args, ElementsAre("get", "7"));
  EXPECT_THAT(plugin.env, ElementsAre(Pair("PROFILE", "gpu")));
  EXPECT_TRUE(plugin.provide_cluster_info);
  EXPECT_EQ(plugin.cluster_config, R"({"a":1})");
}

TEST_F(KubeconfigTest, ReadsAPasswordAndWhomToImpersonate) {
  EXPECT_THAT(Load("", "username: u, password: p, as: ada, as-groups: [ml]")->headers,
              testing::ElementsAre(testing::Pair("Authorization", "Basic dTpw"),
                                   testing::Pair("Impersonate-User", "ada"),
                                   testing::Pair("Impersonate-Group", "ml")));
  EXPECT_THAT(ErrorOf(Load("", "as: ada, as-groups: [a, b]")), HasSubstr("several as-groups"));
  EXPECT_THAT(ErrorOf(Load("", R"(as: "a\nb")")), HasSubstr("line break"));
}

TEST_F(KubeconfigTest, SaysWhatIsWrong) {
  EXPECT_THAT(ErrorOf(Load("", "", "there")), HasSubstr(R"(there is no context "there"; defined: "here")"));
  EXPECT_THAT(ErrorOf(Load("certificate-authority-data: '!'", "")), HasSubstr("is not base64"));
  EXPECT_THAT(ErrorOf(Load("certificate-authority: gone.crt", "")), HasSubstr("gone.crt: No such file"));
  EXPECT_THAT(ErrorOf(Load("certificate-authority-data: Q0E=, insecure-skip-tls-verify: true", "")),
              HasSubstr("contradicts"));
  EXPECT_THAT(ErrorOf(Load("", "client-key-data: S0VZ")), HasSubstr("go together"));
  EXPECT_THAT(ErrorOf(Load("", "auth-provider: {name: gcp}")),
              HasSubstr("no auth-provider \"gcp\" any more"));
  EXPECT_THAT(ErrorOf(Load("", "auth-provider: {name: oidc}")), HasSubstr("has no idp-issuer-url"));
  EXPECT_THAT(ErrorOf(Load("", "exec: {command: login}")), HasSubstr("apiVersion"));
  EXPECT_THAT(ErrorOf(Load("server: twice", "")), HasSubstr("config: line 4: duplicate key"));
}

TEST_F(KubeconfigTest, MergesAListAndTheFirstDefinitionWins) {
  const std::string first = dir_.Write("a/config", "clusters: [{name: c, cluster: {server: first}}]");
  const std::string second = dir_.Write("b/config", R"(
current-context: x
contexts: [{name: x, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: second}}]
users: [{name: u, user: {tokenFile: token}}])");
  const ScopedEnv list("KUBECONFIG", first + "::" + dir_.path() + "/absent:" + second);
  const Connection connection = LoadConnection("", "").value();
  EXPECT_EQ(connection.server, "first");
  EXPECT_EQ(connection.token_file, dir_.path() + "/b/token");
}

TEST_F(KubeconfigTest, LooksInTheHomeFolder) {
  const ScopedEnv list("KUBECONFIG", "");
  const ScopedEnv pod("KUBERNETES_SERVICE_HOST", "");
  const ScopedEnv home("HOME", dir_.path());
  EXPECT_THAT(ErrorOf(LoadConnection("", "")),
              HasSubstr("no kubeconfig at " + dir_.path() + "/.kube/config"));
  dir_.Write(".kube/config", "");
  EXPECT_THAT(ErrorOf(LoadConnection("", "")), HasSubstr("no current-context"));
}

TEST_F(KubeconfigTest, UsesThePodsServiceAccount) {
  const ScopedEnv host("KUBERNETES_SERVICE_HOST", "fd00::1");
  const ScopedEnv port("KUBERNETES_SERVICE_PORT", "6443");
  EXPECT_THAT(ErrorOf(InClusterConnection(dir_.path())), HasSubstr("no service account token mounted"));
  dir_.Write("ca.crt", "CA");
  dir_.Write("namespace", "team\n");
  const Connection connection = InClusterConnection(dir_.path()).value();
  EXPECT_THAT(
      (std::array{connection.server, connection.ca, connection.token_file, connection.default_namespace}),
      ElementsAre("https://[fd00::1]:6443", "CA", dir_.path() + "/token", "team"));
}

TEST(ProxyTest, FollowsTheEnvironment) {
  const ScopedEnv proxy("HTTPS_PROXY", "proxy.test");
  const ScopedEnv direct("NO_PROXY", "10.96.0.0/12, corp.test, .sub.test, one.test:8443, fd00::1");
  const auto chosen = [](const char* host) {
    return ProxyFromEnvironment(ParseEndpoint(host, "https").value());
  };
  for (const char* host : {"10.111.0.1", "corp.test", "a.CORP.test", "a.sub.test", "one.test:8443",
                           "[fd00:0::1]:1", "localhost", "127.0.0.2"}) {
    EXPECT_EQ(chosen(host), "") << host;
  }
  for (const char* host : {"10.112.0.1", "acorp.test", "sub.test", "one.test"})
    EXPECT_EQ(chosen(host), "proxy.test") << host;
}

}  // namespace
}  // namespace allot
