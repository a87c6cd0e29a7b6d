# Any node answers any request, so no session affinity is needed.
apiVersion: v1
kind: Service
metadata:
  name: brood
spec:
  ports:
    - { name: http, port: 8080, targetPort: http }
