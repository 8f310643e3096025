{% materialization sorted_table, default %}
  {% call statement('main') %}create or replace table {{ this }} as select * from ({{ sql }}) order by all{% endcall %}
  {% do adapter.commit() %}
  {{ return({'relations': [this.incorporate(type='table')]}) }}
{% endmaterialization %}
