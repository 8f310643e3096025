#include "connectors/row_sink.h"

#include <chrono>
#include <format>

#include "base/error.h"
#include "base/text.h"
#include "files/moments.h"
#include "files/numbers.h"

namespace lochan::connectors {

RowSink::RowSink(std::span<const iceberg::Field> fields, bool fails_on_misfit, Use use)
    : Batch(fields, std::move(use)), misfits(fields.size()), fields_(fields), fails_on_misfit_(fails_on_misfit) {}

void RowSink::add_misfit(parquet::Column& column, std::string_view what) {
  const auto index = static_cast<std::size_t>(&column - columns.data());
  if (fails_on_misfit_) {
    throw Error(ErrorKind::schema_mismatch,
                std::format("The column {} holds {}, which a {} cannot hold.", excerpt(fields_[index].name), what,
                            iceberg::type_name(column.type)),
                "Mend the value at the source, or let bad values become NULL.");
  }
  ++misfits[index];
  add_null(column);
}

void RowSink::add_decimal_text(parquet::Column& column, std::string_view text) {
  const auto number = files::parse_number(text, files::DecimalMark::point);
  const auto unscaled = number ? files::to_scaled(*number, column.type.precision, column.type.scale) : std::nullopt;
  if (unscaled) {
    column.add_decimal(*unscaled);
  } else {
    add_misfit(column, "a number out of range");
  }
}

void RowSink::add_civil(parquet::Column& column, const CivilTime& time) {
  const std::chrono::year_month_day date{std::chrono::year(time.year), std::chrono::month(time.month),
                                         std::chrono::day(time.day)};
  if (!date.ok() || time.hour > 23) {
    add_misfit(column, "a zero or impossible date");
    return;
  }
  const std::int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
  if (column.type.kind == iceberg::TypeKind::date) {
    column.add(static_cast<std::int32_t>(days));
    return;
  }
  const std::int64_t seconds = (((time.hour * 60) + time.minute) * 60) + time.second;
  column.add((days * files::micros_per_day) + (seconds * files::micros_per_second) + time.microsecond);
}

std::optional<IsoMoment> parse_iso_moment(std::string_view text) {
  static const files::MomentParser parser;
  if (text.size() < 10 || text[4] != '-' || text[7] != '-') return std::nullopt;
  const auto moment = parser.parse(text, files::DateOrder::month_first);
  if (!moment || !moment->has_date) return std::nullopt;
  return IsoMoment{.micros = moment->micros_utc(),
                   .has_time = moment->has_time,
                   .has_offset = moment->has_offset,
                   .has_finer_digits = moment->has_finer_digits};
}

}  // namespace lochan::connectors
