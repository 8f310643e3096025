{{ config(enabled=false) }}
select no such thing
