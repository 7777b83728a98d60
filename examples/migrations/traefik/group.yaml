# Traefik 3 serves its kinds in traefik.io alone. Their fields are as they were.
---
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: new-group}
spec:
  crd: ingressroutes.traefik.io
  renamedFrom: {group: traefik.containo.us}
---
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: new-group}
spec:
  crd: ingressroutetcps.traefik.io
  renamedFrom: {group: traefik.containo.us}
---
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: new-group}
spec:
  crd: ingressrouteudps.traefik.io
  renamedFrom: {group: traefik.containo.us}
---
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: new-group}
spec:
  crd: middlewares.traefik.io
  renamedFrom: {group: traefik.containo.us}
---
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: new-group}
spec:
  crd: middlewaretcps.traefik.io
  renamedFrom: {group: traefik.containo.us}
---
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: new-group}
spec:
  crd: serverstransports.traefik.io
  renamedFrom: {group: traefik.containo.us}
---
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: new-group}
spec:
  crd: tlsoptions.traefik.io
  renamedFrom: {group: traefik.containo.us}
---
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: new-group}
spec:
  crd: tlsstores.traefik.io
  renamedFrom: {group: traefik.containo.us}
---
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: new-group}
spec:
  crd: traefikservices.traefik.io
  renamedFrom: {group: traefik.containo.us}
