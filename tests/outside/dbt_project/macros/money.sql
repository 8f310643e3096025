{% macro with_tax(amount) %}{{ return(adapter.dispatch('with_tax')(amount)) }}{% endmacro %}
{% macro default__with_tax(amount) %}error('This is for other databases.'){% endmacro %}
{% macro duckdb__with_tax(amount) %}round({{ amount }} * (1 + {{ var('tax_rate') }}), 2){% endmacro %}
