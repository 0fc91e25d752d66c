format: 1
name: sample
done-flag: /done
variables:
  SITE: lab
steps:
  - {name: unpack, file: {from: "{{ drive }}/mcp/note", path: /note}}
  - {name: look, set: {peers: [a, "no", 3], fresh: "{{ not exists('/old') }}"}}
  - {name: grumble, warn: no mirror is set}
  - {name: upgrade, when: exists('/old'), run: [docker, upgrade]}
  - name: install
    when: not exists('/old')
    steps:
      - {name: pull, run: [docker, pull]}
      - {name: start, run: [docker, start, "{{ peers }}", "{{ fresh }}", "{{ SITE }}"]}
    else:
      - {name: keep, run: [docker, keep]}
  - {name: last, run: [docker, last]}
