mode: 0644
user: {{ grains.os | lower }}
list: [a, yes, 1.5]
