---
- topology: unused
  flat: true
- topology: racks
  cluster_default: true
  tree:
    switches:
      - switch: spine1
        children: leaf[1-3]
        nodes: login
      - switch: leaf1
        nodes: n[01,03,05]
      - switch: leaf2
        nodes: n[02,04]
      - switch: leaf3
        nodes: n06,n07
