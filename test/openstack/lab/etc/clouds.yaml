# The password protects nothing: the services listen only inside the lab's namespace.
clouds:
  lab:
    region_name: RegionOne
    auth:
      auth_url: http://127.0.0.1:5000/v3
      username: demo
      password: lab-only-pw
      project_name: demo
      user_domain_id: default
      project_domain_id: default
  lab-admin:
    region_name: RegionOne
    auth:
      auth_url: http://127.0.0.1:5000/v3
      username: admin
      password: lab-only-pw
      project_name: admin
      user_domain_id: default
      project_domain_id: default
