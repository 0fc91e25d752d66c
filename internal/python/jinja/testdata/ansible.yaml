same_number: "{{ n }}"
sum: "{{ n + 1 }}"
same_null: "{{ nil }}"
inner_null: "{{ d.a[2] }}"
same_list: "{{ l }}"
quiet: "{% if yes %}False{% else %}True{% endif %}"
lower_case: "{{ 'true' }}"
built: |
  [ {# a comment #}
  {% for i in l %}
    {"i": -{{ i }}, 'on': true, 'no': null, 't': (1,)}, # Python's comment
  {% endfor %}
  ]
not_a_literal: "[{{ s }}]"
as_json: "{{ l | to_json }}"
as_json_again: "{{ as_json }}"
from_json_again: "{{ as_json | from_json }}"
as_string: "{{ yes | string }}"
with_newline: "{{ s }}\n"
broken: {part: "{{ missing }}"}
changer: "{% set _ = l.append(4) %}{{ l }}"
