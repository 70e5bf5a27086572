# A Serve application, which answers at http://<cluster>-serve-svc:8000. See docs/serve.md.
podTypes:
  cpu: {CPU: 1, memory: 2Gi, maxWorkers: 4}
serve:
  # `rayhelm files FOLDER --serve` writes this key from a folder.
  files:
    greeter.py: |
      from ray import serve

      @serve.deployment
      class Greeter:
          def __call__(self, request):
              return f"Hello, {request.query_params.get('name', 'world')}!"

      app = Greeter.bind()
  config:
    applications:
      - name: greeter
        import_path: greeter:app
        deployments:
          - name: Greeter
            num_replicas: 2
            ray_actor_options: {num_cpus: 1}
