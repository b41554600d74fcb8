#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <memory>
#include <sstream>

#include "operator/base/document_formats.h"
#include "operator/base/json.h"
#include "operator/base/text.h"
#include "operator/base/utf8.h"

namespace allot::internal {
namespace {

// An alias shares its anchor's node, so a tree is small even where its JSON would not be.
struct YamlNode {
  enum class Kind { kString, kLiteral, kMergeKey, kSequence, kMap };
  struct Child {
    std::string key;
    int line;
    std::shared_ptr<const YamlNode> value;
  };

  [[nodiscard]] bool collection() const { return kind == Kind::kSequence || kind == Kind::kMap; }

  Kind kind;
  std::string text;  // A string's value, or a literal's JSON.
  std::vector<Child> children;
  std::size_t weight = text.size() + 4;  // About the size of its JSON.
  int height = 0;
};

using NodeKind = YamlNode::Kind;

void AppendJson(const YamlNode& node, std::string& json) {
  if (!node.collection()) {
    json += node.kind == NodeKind::kLiteral ? node.text : JsonString(node.text);
    return;
  }
  const bool map = node.kind == NodeKind::kMap;
  json += map ? '{' : '[';
  for (const YamlNode::Child& child : node.children) {
    if (&child != node.children.data()) json += ',';
    if (map) json += JsonString(child.key) + ':';
    AppendJson(*child.value, json);
  }
  json += map ? '}' : ']';
}

void NoteKeyLines(const YamlNode& node, const std::string& prefix, int levels, Document& document) {
  if (levels == 0 || node.kind != NodeKind::kMap) return;
  for (const YamlNode::Child& child : node.children) {
    document.key_lines.emplace(prefix + child.key, child.line);
    NoteKeyLines(*child.value, prefix + child.key + ".", levels - 1, document);
  }
}

void NoteItemLines(const YamlNode& root, Document& document) {
  const auto items = std::ranges::find(root.children, "items", &YamlNode::Child::key);
  const YamlNode& list = items != root.children.end() ? *items->value : root;
  if (list.kind != NodeKind::kSequence) return;
  for (const YamlNode::Child& item : list.children) document.item_lines.push_back(item.line);
}

// Turns yaml-cpp's events into documents. Like the parser that calls it, it reports errors by throwing.
class YamlBuilder final : public YAML::EventHandler {
 public:
  explicit YamlBuilder(std::size_t text_bytes) : alias_budget_((4 << 20) + 10 * text_bytes) {}

  std::vector<Document> TakeDocuments() { return std::move(documents_); }

 private:
  using Mark = YAML::Mark;
  using Anchor = YAML::anchor_t;
  using NodePtr = std::shared_ptr<const YamlNode>;

  struct OpenCollection {
    YamlNode node;
    Mark mark;
    Anchor anchor;
    NodePtr key;  // Of the entry whose value comes next.
    int key_line = 0;
    std::map<std::string, int> key_lines;
    std::vector<NodePtr> merged;
  };

  void OnDocumentStart(const Mark& mark) override {
    // On a stray token, yaml-cpp yields empty documents for ever.
    if (std::exchange(document_position_, mark.pos) == mark.pos)
      throw YAML::Exception(mark, "unexpected character");
    anchors_.clear();
  }

  void OnDocumentEnd() override {}
  void OnNull(const Mark& mark, Anchor anchor) override {
    Complete({NodeKind::kLiteral, "null"}, mark, anchor);
  }

  void OnScalar(const Mark& mark, const std::string& tag, Anchor anchor, const std::string& value) override {
    const bool typed = tag == "?" || tag.ends_with(":int") || tag.ends_with(":float") ||
                       tag.ends_with(":bool") || tag.ends_with(":null");
    if (auto literal = typed ? YamlLiteral(value) : std::nullopt) {
      return Complete({NodeKind::kLiteral, *std::move(literal)}, mark, anchor);
    }
    Complete({typed && value == "<<" ? NodeKind::kMergeKey : NodeKind::kString, RepairUtf8(value)}, mark,
             anchor);
  }

  void OnAlias(const Mark& mark, Anchor anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::Exception(mark, "an alias refers to the value that contains it");
    if (found->second->weight > alias_budget_) throw YAML::Exception(mark, "aliases expand to too much text");
    alias_budget_ -= found->second->weight;
    Attach(found->second, mark);
  }

  void OnSequenceStart(const Mark& mark, const std::string&, Anchor anchor,
                       YAML::EmitterStyle::value) override {
    open_.push_back({{NodeKind::kSequence}, mark, anchor});
  }

  void OnMapStart(const Mark& mark, const std::string&, Anchor anchor, YAML::EmitterStyle::value) override {
    open_.push_back({{NodeKind::kMap}, mark, anchor});
  }

  void OnSequenceEnd() override { CloseCollection(); }
  void OnMapEnd() override { CloseCollection(); }

  void CloseCollection() {
    OpenCollection closed = std::move(open_.back());
    open_.pop_back();
    for (const NodePtr& source : closed.merged) {  // The map's own keys win, then earlier sources.
      for (const YamlNode::Child& child : source->children) {
        if (closed.key_lines.emplace(child.key, child.line).second) closed.node.children.push_back(child);
      }
    }
    for (const YamlNode::Child& child : closed.node.children) {
      closed.node.weight += child.key.size() + child.value->weight;
      closed.node.height = std::max(closed.node.height, child.value->height + 1);
    }
    if (closed.node.height > kDeepestDocument) throw YAML::Exception(closed.mark, TooDeep());
    Complete(std::move(closed.node), closed.mark, closed.anchor);
  }

  void Complete(YamlNode node, const Mark& mark, Anchor anchor) {
    const auto shared = std::make_shared<const YamlNode>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = shared;
    Attach(shared, mark);
  }

  void Attach(const NodePtr& node, const Mark& mark) {
    if (open_.empty()) return AddDocument(*node, mark);
    OpenCollection& parent = open_.back();
    if (parent.node.kind == NodeKind::kSequence)
      return parent.node.children.push_back({.line = mark.line + 1, .value = node});
    if (!parent.key) return SetKey(parent, node, mark);
    const NodePtr key = std::exchange(parent.key, nullptr);
    if (key->kind == NodeKind::kMergeKey) return Merge(parent, node, mark);
    parent.node.children.push_back({key->text, parent.key_line, node});
  }

  static void SetKey(OpenCollection& map, const NodePtr& key, const Mark& mark) {
    if (key->collection())
      throw YAML::Exception(mark, "a key must be a plain value; is this an unfilled template?");
    map.key = key;
    map.key_line = mark.line + 1;
    if (key->kind == NodeKind::kMergeKey) return;
    if (const auto [first, fresh] = map.key_lines.emplace(key->text, map.key_line); !fresh) {
      throw YAML::Exception(
          mark, fmt::format("duplicate key {}, first on line {}", Quote(key->text), first->second));
    }
  }

  static void Merge(OpenCollection& map, const NodePtr& source, const Mark& mark) {
    if (source->kind == NodeKind::kMap) return map.merged.push_back(source);
    if (source->kind != NodeKind::kSequence) throw YAML::Exception(mark, "<< takes a map or a list of maps");
    for (const YamlNode::Child& child : source->children) Merge(map, child.value, mark);
  }

  void AddDocument(const YamlNode& root, const Mark& mark) {
    if (root.kind == NodeKind::kLiteral && root.text == "null") return;
    Document& document = documents_.emplace_back(Document{.line = mark.line + 1});
    AppendJson(root, document.json);
    NoteItemLines(root, document);
    if (document.json.size() <= kSmallDocumentBytes) NoteKeyLines(root, "", kKeyLineLevels, document);
  }

  std::size_t alias_budget_;
  int document_position_ = -1;
  std::map<Anchor, NodePtr> anchors_;
  std::vector<OpenCollection> open_;
  std::vector<Document> documents_;
};

}  // namespace

Result<std::vector<Document>> ParseYamlStream(std::string_view text) {
  std::istringstream input{std::string(text)};
  YamlBuilder builder(text.size());
  try {
    for (YAML::Parser parser(input); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::Exception& error) {
    const bool too_deep = error.msg == YAML::ErrorMsg::BAD_FILE;  // What yaml-cpp calls its own depth limit.
    return Fail("line {}: {}", std::max(error.mark.line, 0) + 1, too_deep ? TooDeep() : error.msg);
  }
  return builder.TakeDocuments();
}

}  // namespace allot::internal
