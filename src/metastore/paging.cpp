#include "metastore/paging.h"

#include <format>

#include "base/error.h"
#include "base/text.h"

namespace lochan::metastore {

Listing::Listing(std::string name, std::string columns_and_source, std::string order, bool is_descending)
    : name_(std::move(name)),
      columns_and_source_(std::move(columns_and_source)),
      order_(std::move(order)),
      is_descending_(is_descending) {}

std::string Listing::parameter(Json value) {
  values_.push_back(std::move(value));
  return std::format("?{}", values_.size());
}

Listing& Listing::where(std::string_view condition, Json value) {
  conditions_.push_back(std::format("({})", join(split(condition, '?'), parameter(std::move(value)))));
  return *this;
}

Listing& Listing::where_given(std::string_view condition, const std::string& text) {
  return text.empty() ? *this : where(condition, text);
}

Listing& Listing::where_in(std::string_view expression, const std::vector<std::string>& values) {
  std::vector<std::string> marks;
  marks.reserve(values.size());
  for (const std::string& value : values) marks.push_back(parameter(value));
  if (!marks.empty()) conditions_.push_back(std::format("{} IN ({})", expression, join(marks, ", ")));
  return *this;
}

Page Listing::page(Transaction& transaction, const PageRequest& request,
                   const std::function<bool(const Json&)>& is_visible) {
  Json after;
  if (!request.cursor.empty()) {
    const Json cursor = Json::parse(from_hex(request.cursor).value_or(""), nullptr, false);
    if (!cursor.is_array() || cursor.size() != 2 || cursor[0] != name_ || cursor[1].is_structured()) {
      throw Error(ErrorKind::invalid, "The cursor does not belong to this list.", "Start again without a cursor.");
    }
    after = cursor[1];
  }
  Page page;
  for (bool may_have_more = true; may_have_more && std::ssize(page.items) <= request.limit;) {
    Listing rest = *this;
    if (!after.is_null()) rest.where(std::format("{} {} ?", order_, is_descending_ ? '<' : '>'), after);
    const std::string sql = std::format("SELECT {} AS position, {} WHERE {} ORDER BY 1 {} LIMIT {}", order_,
                                        columns_and_source_, join(rest.conditions_, " AND "),
                                        is_descending_ ? "DESC" : "ASC", rest.parameter(request.limit + 1));
    Json rows = transaction.rows(sql, rest.values_);
    may_have_more = std::ssize(rows) > request.limit;
    for (Json& row : rows) {
      after = row["position"];
      if (std::ssize(page.items) <= request.limit && (!is_visible || is_visible(row)))
        page.items.push_back(std::move(row));
    }
  }
  if (std::ssize(page.items) > request.limit) {
    page.items.erase(page.items.size() - 1);
    page.next_cursor = to_hex(dump_json(Json::array({name_, page.items.back()["position"]})));
  }
  for (Json& item : page.items) item.erase("position");
  return page;
}

}  // namespace lochan::metastore
